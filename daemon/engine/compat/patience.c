/* Lifting MPICH's limit on retries for one call. */
#include "daemon/engine/compat/patience.h"

#include <stddef.h>

static MPI_T_cvar_handle retry_limit;

bool patience_init(void)
{
    int level;
    int index;
    int count;
    return MPI_T_init_thread(MPI_THREAD_MULTIPLE, &level) == MPI_SUCCESS &&
           MPI_T_cvar_get_index("MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY", &index) == MPI_SUCCESS &&
           MPI_T_cvar_handle_alloc(index, NULL, &retry_limit, &count) == MPI_SUCCESS;
}

int patient_connect(const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *link)
{
    int usual = 0;
    MPI_T_cvar_read(retry_limit, &usual);
    MPI_T_cvar_write(retry_limit, &(int){ -1 });
    int result = MPI_Comm_connect(port, info, root, comm, link);
    MPI_T_cvar_write(retry_limit, &usual);
    return result;
}
