/* Turning an MPI filetype into the model's view, one constructor at a time. */
#include "io/trace/decode.h"

#include <stdlib.h>

/* The arguments that a datatype was constructed with. */
struct contents {
    int combiner;
    MPI_Count int_count, address_count, large_count, type_count;
    int *ints;
    MPI_Aint *addresses;
    MPI_Count *larges;
    MPI_Datatype *types;
};

/* An argument of a constructor other than subarray and darray, by its place among those that are
 * numbers. The large-count constructors keep them all in one array; the others list the ints and
 * then the addresses, which is the order in which they are passed. */
static int64_t argument(const struct contents *contents, MPI_Count index)
{
    if (contents->large_count > 0)
        return contents->larges[index];
    return index < contents->int_count ? contents->ints[index]
                                       : contents->addresses[index - contents->int_count];
}

static int64_t extent_of(MPI_Datatype type)
{
    MPI_Count lower_bound = 0;
    MPI_Count extent = 0;
    PMPI_Type_get_extent_c(type, &lower_bound, &extent);
    return extent;
}

static bool read_envelope(MPI_Datatype type, struct contents *contents)
{
    *contents = (struct contents){ .combiner = MPI_COMBINER_NAMED };
    PMPI_Type_get_envelope_c(type, &contents->int_count, &contents->address_count,
                             &contents->large_count, &contents->type_count, &contents->combiner);
    switch (contents->combiner) {
    case MPI_COMBINER_NAMED:
    case MPI_COMBINER_F90_REAL:
    case MPI_COMBINER_F90_COMPLEX:
    case MPI_COMBINER_F90_INTEGER:
    case MPI_COMBINER_VALUE_INDEX:
        return false;
    default:
        return true;
    }
}

void decode_release(MPI_Datatype type)
{
    struct contents contents;
    if (read_envelope(type, &contents))
        PMPI_Type_free(&type);
}

static bool read_contents(MPI_Datatype type, struct contents *c)
{
    c->ints = malloc(((size_t)c->int_count + 1) * sizeof *c->ints);
    c->addresses = malloc(((size_t)c->address_count + 1) * sizeof *c->addresses);
    c->larges = malloc(((size_t)c->large_count + 1) * sizeof *c->larges);
    c->types = malloc(((size_t)c->type_count + 1) * sizeof *c->types);
    if (c->ints != NULL && c->addresses != NULL && c->larges != NULL && c->types != NULL &&
        PMPI_Type_get_contents_c(type, c->int_count, c->address_count, c->large_count,
                                 c->type_count, c->ints, c->addresses, c->larges,
                                 c->types) == MPI_SUCCESS)
        return true;
    c->type_count = 0;
    return false;
}

static void clear_contents(struct contents *contents)
{
    for (MPI_Count i = 0; i < contents->type_count; i++)
        decode_release(contents->types[i]);
    free(contents->ints);
    free(contents->addresses);
    free(contents->larges);
    free(contents->types);
}

/* A predefined type is one run of bytes, but for the padding inside MPI_SHORT_INT. */
static struct io_shape *predefined(struct io_view *view, MPI_Datatype type, int64_t size)
{
    MPI_Count first = 0;
    MPI_Count span = 0;
    PMPI_Type_get_true_extent_c(type, &first, &span);
    int64_t tail = span > size ? (int64_t)sizeof(int) : 0;
    struct io_shape *shape = io_shape_create(view, 2);
    if (shape != NULL) {
        io_shape_add_bytes(shape, 0, size - tail);
        io_shape_add_bytes(shape, span - tail, tail);
    }
    return shape;
}

/* `count` copies of `element`, which may be NULL after a failure. */
static struct io_shape *repeated(struct io_view *view, int64_t offset, int64_t count,
                                 int64_t stride, const struct io_shape *element)
{
    struct io_shape *shape = element == NULL ? NULL : io_shape_create(view, 1);
    if (shape != NULL)
        io_shape_add_copies(shape, offset, count, stride, element);
    return shape;
}

/* The four indexed constructors: a count, one length or one for each block, then the places. */
static struct io_shape *indexed(struct io_view *view, const struct contents *contents,
                                const struct io_shape *element, int64_t extent)
{
    int combiner = contents->combiner;
    bool alike = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    bool in_bytes = combiner == MPI_COMBINER_HINDEXED || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    int64_t count = argument(contents, 0);
    int64_t places = 1 + (alike ? 1 : count);
    struct io_shape *shape = io_shape_create(view, (size_t)count);
    for (int64_t i = 0; shape != NULL && i < count; i++)
        io_shape_add_copies(shape, argument(contents, places + i) * (in_bytes ? 1 : extent),
                            argument(contents, alike ? 1 : 1 + i), extent, element);
    return shape;
}

static struct io_shape *subarray(struct io_view *view, const struct contents *contents,
                                 struct io_shape *shape, int64_t stride)
{
    int dimensions = contents->ints[0];
    int order = contents->ints[contents->int_count - 1];
    MPI_Count sizes = contents->large_count > 0 ? 0 : 1;
    MPI_Count lengths = sizes + dimensions;
    MPI_Count starts = lengths + dimensions;
    for (int step = 0; step < dimensions; step++) {
        int d = order == MPI_ORDER_C ? dimensions - 1 - step : step;
        shape = repeated(view, argument(contents, starts + d) * stride,
                         argument(contents, lengths + d), stride, shape);
        stride *= argument(contents, sizes + d);
    }
    return shape;
}

/* One dimension of `size` elements, dealt in blocks round `processes`: the share of `place`. */
static struct io_shape *dealt(struct io_view *view, const struct io_shape *element, int64_t stride,
                              int64_t size, int64_t block, int64_t processes, int64_t place)
{
    int64_t first = place * block;
    int64_t period = processes * block;
    int64_t whole = first + block > size ? 0 : (size - first - block) / period + 1;
    int64_t rest = first + whole * period;
    const struct io_shape *run = repeated(view, 0, block, stride, element);
    struct io_shape *shape = run == NULL ? NULL : io_shape_create(view, 2);
    if (shape != NULL) {
        io_shape_add_copies(shape, first * stride, whole, period * stride, run);
        io_shape_add_copies(shape, rest * stride, size - rest, stride, element);
    }
    return shape;
}

static struct io_shape *darray(struct io_view *view, const struct contents *contents,
                               struct io_shape *shape, int64_t stride)
{
    bool large = contents->large_count > 0;
    int rank = contents->ints[1];
    int dimensions = contents->ints[2];
    const int *kinds = contents->ints + 3 + (large ? 0 : dimensions);
    const int *blocks = kinds + dimensions;
    const int *grid = blocks + dimensions;
    int order = grid[dimensions];
    for (int step = 0; step < dimensions; step++) {
        int d = order == MPI_ORDER_C ? dimensions - 1 - step : step;
        int place = rank; /* the grid is row-major whatever the array's order */
        for (int later = d + 1; later < dimensions; later++)
            place /= grid[later];
        int64_t size = argument(contents, large ? d : 3 + d);
        int64_t block = blocks[d];
        if (kinds[d] == MPI_DISTRIBUTE_NONE || block == MPI_DISTRIBUTE_DFLT_DARG)
            block = kinds[d] == MPI_DISTRIBUTE_CYCLIC ? 1 : (size + grid[d] - 1) / grid[d];
        shape = dealt(view, shape, stride, size, block, grid[d], place % grid[d]);
        stride *= size;
    }
    return shape;
}

/* A type made of copies of one other, whose shape is `element`. */
static struct io_shape *uniform(struct io_view *view, const struct contents *contents,
                                struct io_shape *element)
{
    int64_t extent = extent_of(contents->types[0]);
    switch (contents->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return element;
    case MPI_COMBINER_CONTIGUOUS:
        return repeated(view, 0, argument(contents, 0), extent, element);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: {
        int64_t unit = contents->combiner == MPI_COMBINER_VECTOR ? extent : 1;
        return repeated(view, 0, argument(contents, 0), argument(contents, 2) * unit,
                        repeated(view, 0, argument(contents, 1), extent, element));
    }
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
        return indexed(view, contents, element, extent);
    case MPI_COMBINER_SUBARRAY:
        return subarray(view, contents, element, extent);
    case MPI_COMBINER_DARRAY:
        return darray(view, contents, element, extent);
    default:
        return NULL;
    }
}

// NOLINTBEGIN(misc-no-recursion): a datatype is a tree, here of bounded depth
static struct io_shape *decode(struct io_view *view, MPI_Datatype type, int depth);

static struct io_shape *structure(struct io_view *view, const struct contents *contents, int depth)
{
    int64_t count = argument(contents, 0);
    struct io_shape *shape = io_shape_create(view, (size_t)count);
    const struct io_shape *member = NULL;
    for (int64_t i = 0; shape != NULL && i < count; i++) {
        MPI_Datatype type = contents->types[i];
        if (i == 0 || type != contents->types[i - 1])
            member = decode(view, type, depth + 1);
        if (member == NULL)
            return NULL;
        io_shape_add_copies(shape, argument(contents, 1 + count + i), argument(contents, 1 + i),
                            extent_of(type), member);
    }
    return shape;
}

static struct io_shape *decode(struct io_view *view, MPI_Datatype type, int depth)
{
    struct contents contents;
    MPI_Count size = 0;
    PMPI_Type_size_c(type, &size);
    if (size == 0)
        return io_shape_create(view, 0);
    if (!read_envelope(type, &contents))
        return predefined(view, type, size);
    if (depth == DECODE_DEPTH_MAX)
        return NULL;

    struct io_shape *shape = NULL;
    if (read_contents(type, &contents)) {
        if (contents.combiner == MPI_COMBINER_STRUCT)
            shape = structure(view, &contents, depth);
        else if ((shape = decode(view, contents.types[0], depth + 1)) != NULL)
            shape = uniform(view, &contents, shape);
    }
    clear_contents(&contents);
    return shape;
}
// NOLINTEND(misc-no-recursion)

struct io_view *decode_view(int64_t displacement, MPI_Datatype filetype)
{
    struct io_view *view = displacement > IO_OFFSET_MAX ? NULL : io_view_create();
    const struct io_shape *shape = view == NULL ? NULL : decode(view, filetype, 0);
    if (shape == NULL) {
        io_view_release(view);
        return NULL;
    }
    io_view_set(view, displacement, shape, extent_of(filetype));
    return view;
}
