/* The player's datatypes. */
#include <stdio.h>

#include "player.h"

MPI_Datatype types[LIST_MAX];
static int type_count;

/* A list of numbers, in each of the forms that MPI's constructors take. */
struct list {
    int n;
    int ints[LIST_MAX];
    MPI_Aint aints[LIST_MAX];
    MPI_Count counts[LIST_MAX];
};

static struct list list(void)
{
    struct list list = { .n = (int)number() };
    for (int i = 0; i < list.n; i++) {
        list.counts[i] = list.aints[i] = number();
        list.ints[i] = (int)list.counts[i];
    }
    return list;
}

void drop_types(int count)
{
    while (count-- > 0)
        MPI_Type_free(&types[--type_count]);
}

/* Replace the top of the stack with a type built from it. Every constructor reads four lists. */
void construct(void)
{
    char kind[32];
    snprintf(kind, sizeof kind, "%s", word());
    bool large = number();
    struct list a = list(), b = list(), c = list(), d = list();
    int used = is(kind, "struct") ? a.n : 1;
    const MPI_Datatype *old = &types[type_count - used];
    MPI_Datatype new = MPI_DATATYPE_NULL;
    int order = d.ints[d.n > 0 ? d.n - 1 : 0] ? MPI_ORDER_FORTRAN : MPI_ORDER_C;
    if (is(kind, "contiguous"))
        MUST(EITHER(large, MPI_Type_contiguous_c(a.ints[0], *old, &new),
                    MPI_Type_contiguous(a.ints[0], *old, &new)));
    if (is(kind, "vector"))
        MUST(EITHER(large, MPI_Type_vector_c(a.counts[0], a.counts[1], a.counts[2], *old, &new),
                    MPI_Type_vector(a.ints[0], a.ints[1], a.ints[2], *old, &new)));
    if (is(kind, "hvector"))
        MUST(EITHER(large,
                    MPI_Type_create_hvector_c(a.counts[0], a.counts[1], a.counts[2], *old, &new),
                    MPI_Type_create_hvector(a.ints[0], a.ints[1], a.aints[2], *old, &new)));
    if (is(kind, "indexed"))
        MUST(EITHER(large, MPI_Type_indexed_c(a.n, a.counts, b.counts, *old, &new),
                    MPI_Type_indexed(a.n, a.ints, b.ints, *old, &new)));
    if (is(kind, "hindexed"))
        MUST(EITHER(large, MPI_Type_create_hindexed_c(a.n, a.counts, b.counts, *old, &new),
                    MPI_Type_create_hindexed(a.n, a.ints, b.aints, *old, &new)));
    if (is(kind, "indexed_block"))
        MUST(EITHER(large, MPI_Type_create_indexed_block_c(a.n, a.ints[0], b.counts, *old, &new),
                    MPI_Type_create_indexed_block(a.n, a.ints[0], b.ints, *old, &new)));
    if (is(kind, "hindexed_block"))
        MUST(EITHER(large, MPI_Type_create_hindexed_block_c(a.n, a.ints[0], b.counts, *old, &new),
                    MPI_Type_create_hindexed_block(a.n, a.ints[0], b.aints, *old, &new)));
    if (is(kind, "struct"))
        MUST(EITHER(large, MPI_Type_create_struct_c(a.n, a.counts, b.counts, old, &new),
                    MPI_Type_create_struct(a.n, a.ints, b.aints, old, &new)));
    if (is(kind, "resized"))
        MUST(EITHER(large, MPI_Type_create_resized_c(*old, 0, a.counts[0], &new),
                    MPI_Type_create_resized(*old, 0, a.aints[0], &new)));
    if (is(kind, "subarray"))
        MUST(EITHER(
            large, MPI_Type_create_subarray_c(a.n, a.counts, b.counts, c.counts, order, *old, &new),
            MPI_Type_create_subarray(a.n, a.ints, b.ints, c.ints, order, *old, &new)));
    if (is(kind, "darray")) { /* b: a cyclic block, or 0 for BLOCK, or -1 for NONE */
        int kinds[LIST_MAX];
        for (int i = 0; i < a.n; i++) {
            kinds[i] = b.ints[i] > 0    ? MPI_DISTRIBUTE_CYCLIC
                       : b.ints[i] == 0 ? MPI_DISTRIBUTE_BLOCK
                                        : MPI_DISTRIBUTE_NONE;
            b.ints[i] = b.ints[i] > 1 ? b.ints[i] : MPI_DISTRIBUTE_DFLT_DARG;
        }
        MUST(EITHER(large,
                    MPI_Type_create_darray_c(d.ints[0], d.ints[1], a.n, a.counts, kinds, b.ints,
                                             c.ints, order, *old, &new),
                    MPI_Type_create_darray(d.ints[0], d.ints[1], a.n, a.ints, kinds, b.ints, c.ints,
                                           order, *old, &new)));
    }
    drop_types(used);
    types[type_count++] = new;
}

void push_basic(void)
{
    MPI_Count size = number();
    MUST(MPI_Type_dup(size == 1   ? MPI_BYTE
                      : size == 4 ? MPI_INT
                                  : MPI_DOUBLE,
                      &types[type_count++]));
}
