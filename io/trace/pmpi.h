/* The MPI that the traced program has loaded. The tracer links none of its own. */
#ifndef IO_TRACE_PMPI_H
#define IO_TRACE_PMPI_H

#include <mpi.h>

#define PMPI_FUNCTIONS(X)       \
    X(Allreduce)                \
    X(Comm_create_keyval)       \
    X(Comm_dup)                 \
    X(Comm_free)                \
    X(Comm_free_keyval)         \
    X(Comm_group)               \
    X(Comm_rank)                \
    X(Comm_remote_group)        \
    X(Comm_set_attr)            \
    X(Comm_set_errhandler)      \
    X(Comm_size)                \
    X(Comm_split)               \
    X(Comm_test_inter)          \
    X(File_get_info)            \
    X(File_get_position)        \
    X(File_get_position_shared) \
    X(File_get_size)            \
    X(File_get_view)            \
    X(Finalized)                \
    X(Gather)                   \
    X(Get_processor_name)       \
    X(Group_difference)         \
    X(Group_free)               \
    X(Group_size)               \
    X(Group_union)              \
    X(Iallgather)               \
    X(Iallreduce)               \
    X(Info_free)                \
    X(Info_get_nkeys)           \
    X(Info_get_nthkey)          \
    X(Info_get_string)          \
    X(Initialized)              \
    X(Ireduce)                  \
    X(Iscan)                    \
    X(Op_create)                \
    X(Op_free)                  \
    X(Test)                     \
    X(Type_commit)              \
    X(Type_contiguous)          \
    X(Type_free)                \
    X(Type_get_contents_c)      \
    X(Type_get_envelope_c)      \
    X(Type_get_extent_c)        \
    X(Type_get_true_extent_c)   \
    X(Type_size_c)              \
    X(Waitall)

/* Filled in once pmpi_is_usable() has returned true: pmpi.Test is PMPI_Test. */
extern struct pmpi {
#define PMPI_MEMBER(name) __typeof__(PMPI_##name) *(name);
    PMPI_FUNCTIONS(PMPI_MEMBER)
#undef PMPI_MEMBER
} pmpi;

#endif
