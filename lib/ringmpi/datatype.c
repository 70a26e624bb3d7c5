/* The derived datatypes for structs and columns. Both are resized, since MPI finds item i at i
 * times the type's extent, and left alone that is the span of its data, not the array's stride. */
#include "lib/ringmpi/datatype.h"

#include <stdint.h>
#include <stdlib.h>

#include "lib/ringmpi/fail.h"

int datatype_measure(MPI_Datatype type, struct datatype_shape *shape)
{
    if (type == MPI_DATATYPE_NULL)
        return fail(RINGMPI_EINVAL, "the datatype is MPI_DATATYPE_NULL");
    MPI_Count size, lower, extent, data_lower, data_extent;
    int result = TRY_MPI(MPI_Type_size_c, type, &size);
    if (result)
        return result;
    MPI_Type_get_extent_c(type, &lower, &extent);
    MPI_Type_get_true_extent_c(type, &data_lower, &data_extent);
    if (size == 0)
        return fail(RINGMPI_EINVAL, "the datatype holds no data");
    if (lower != 0 || data_lower < 0 || data_lower + data_extent > extent)
        return fail(RINGMPI_EINVAL,
                    "the datatype's data does not lie between 0 and its extent, %lld; resize it "
                    "with MPI_Type_create_resized, or use ringmpi_struct_type",
                    (long long)extent);
    *shape = (struct datatype_shape){ .size = (size_t)size, .extent = (size_t)extent };
    return 0;
}

/* Takes `loose`. */
static int resize_and_commit(MPI_Datatype loose, size_t extent, MPI_Datatype *out)
{
    int result = TRY_MPI(MPI_Type_create_resized_c, loose, 0, (MPI_Count)extent, out);
    MPI_Type_free(&loose);
    if (!result && (result = TRY_MPI(MPI_Type_commit, out)))
        MPI_Type_free(out);
    return result;
}

int datatype_column(MPI_Datatype element, size_t extent, size_t rows, size_t columns,
                    MPI_Datatype *column)
{
    MPI_Datatype loose;
    int result =
        TRY_MPI(MPI_Type_vector_c, (MPI_Count)rows, 1, (MPI_Count)columns, element, &loose);
    return result ? result : resize_and_commit(loose, extent, column);
}

/* Check field `index` against the struct and the fields before it, and count its values. */
static int check_field(const struct ringmpi_field *fields, size_t index, size_t struct_size,
                       MPI_Count *length)
{
    const struct ringmpi_field *field = &fields[index];
    struct datatype_shape shape = { 0 };
    int result = datatype_measure(field->type, &shape);
    if (result)
        return fail(result, "field %zu: %s", index, ringmpi_error_text());
    if (field->size == 0 || field->size % shape.extent != 0)
        return fail(RINGMPI_EINVAL,
                    "field %zu has %zu bytes, but its MPI type has %zu; name the member's own type",
                    index, field->size, shape.extent);
    if (field->size > struct_size || field->offset > struct_size - field->size)
        return fail(RINGMPI_EINVAL, "field %zu ends beyond the struct's %zu bytes; pass its sizeof",
                    index, struct_size);
    for (size_t i = 0; i < index; i++) {
        if (field->offset < fields[i].offset + fields[i].size &&
            fields[i].offset < field->offset + field->size)
            return fail(RINGMPI_EINVAL, "fields %zu and %zu overlap; list each member once", i,
                        index);
    }
    *length = (MPI_Count)(field->size / shape.extent);
    return 0;
}

int ringmpi_struct_type(const struct ringmpi_field *fields, size_t count, size_t struct_size,
                        MPI_Datatype *type)
{
    if (type)
        *type = MPI_DATATYPE_NULL;
    if (!type || !fields || count == 0 || struct_size > PTRDIFF_MAX)
        return fail(RINGMPI_EINVAL, "a struct type needs a field, a size and a place for the type");

    MPI_Count *lengths = calloc(count, sizeof(*lengths));
    MPI_Count *offsets = calloc(count, sizeof(*offsets));
    MPI_Datatype *types = calloc(count, sizeof(*types));
    int result = 0;
    if (!lengths || !offsets || !types) {
        result = fail(RINGMPI_ENOMEM, "out of memory for %zu fields", count);
        goto out;
    }
    for (size_t i = 0; i < count && !result; i++) {
        result = check_field(fields, i, struct_size, &lengths[i]);
        offsets[i] = (MPI_Count)fields[i].offset;
        types[i] = fields[i].type;
    }
    if (result)
        goto out;
    MPI_Datatype loose;
    result = TRY_MPI(MPI_Type_create_struct_c, (MPI_Count)count, lengths, offsets, types, &loose);
    if (!result)
        result = resize_and_commit(loose, struct_size, type);
out:
    free(types);
    free(offsets);
    free(lengths);
    return result;
}
