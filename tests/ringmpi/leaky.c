/* Leaks a handle of each kind, two of them from libringmpi, for handles.sh to see them named. */
#include <ringmpi.h>

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI_User_function's */
static void reduce_nothing(void *from, void *into, int *count, MPI_Datatype *type)
{
    (void)from, (void)into, (void)count, (void)type;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    static MPI_Comm comm;
    static MPI_Datatype type;
    static MPI_Group group;
    static MPI_Op op;
    static MPI_Info info;
    static MPI_Request request;
    ringmpi_split(MPI_COMM_WORLD, 0, 0, 10000, &comm, &(enum ringmpi_outcome){ 0 });
    struct ringmpi_field field = { .size = sizeof(int), .type = MPI_INT };
    ringmpi_struct_type(&field, 1, sizeof(int), &type);
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    MPI_Op_create(reduce_nothing, 1, &op);
    MPI_Info_create(&info);
    MPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Test(&request, &(int){ 0 }, MPI_STATUS_IGNORE); /* which leaves it active */
    return MPI_Finalize();
}
