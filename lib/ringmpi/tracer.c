/* Letting the I/O tracer of "ringctl run --trace-io" follow a job as it grows. */
#include "lib/ringmpi/tracer.h"

#include <dlfcn.h>

#include "lib/ringmpi/fail.h"

int tracer_introduce(MPI_Comm comm)
{
    void (*add_peers)(const void *comm) = dlsym(RTLD_DEFAULT, "ringd_iotrace_add_peers");
    int traced = add_peers != NULL;
    int result = TRY_MPI(MPI_Allreduce, MPI_IN_PLACE, &traced, 1, MPI_INT, MPI_LAND, comm);
    if (!result && traced && add_peers)
        add_peers(&comm);
    return result;
}
