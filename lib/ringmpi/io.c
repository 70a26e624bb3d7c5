/* Which ranks aggregate an open file's collective I/O, and for which bytes. */
#include <stdlib.h>

#include "io/model/aggregators.h"
#include "io/model/domains.h"
#include "lib/base/util.h"
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/fail.h"

struct ringmpi_io {
    MPI_File file;
    int rank;
    int count;
    int aggregators[];
};

struct hints {
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL + 1];
};

static const char *look_up(void *context, const char *key)
{
    struct hints *hints = context;
    int size = sizeof hints->value;
    int found = 0;
    MPI_Info_get_string(hints->info, key, &size, hints->value, &found);
    return found ? hints->value : NULL;
}

static int check_ranks(MPI_Comm comm, MPI_File file)
{
    if (file == MPI_FILE_NULL)
        return fail(RINGMPI_EINVAL, "the file is MPI_FILE_NULL; pass one that is open");
    MPI_Group of_file;
    int result = TRY_MPI(MPI_File_get_group, file, &of_file);
    if (result)
        return result;
    MPI_Group of_comm;
    int likeness;
    MPI_Comm_group(comm, &of_comm);
    MPI_Group_compare(of_file, of_comm, &likeness);
    MPI_Group_free(&of_comm);
    MPI_Group_free(&of_file);
    if (likeness != MPI_IDENT)
        return fail(RINGMPI_EINVAL, "the communicator's ranks are not the file's; pass the one "
                                    "that the file was opened on");
    return 0;
}

/* Work out the aggregators after the first `known`, which MPI's own list leaves off. Collective. */
static int complete_list(MPI_Comm comm, int ranks, struct hints *hints, int known,
                         struct ringmpi_io *io)
{
    char(*names)[MPI_MAX_PROCESSOR_NAME] = calloc((size_t)ranks, sizeof *names);
    const char **hosts = calloc((size_t)ranks, sizeof *hosts);
    int result = agree(comm, names && hosts ? 0 : fail(RINGMPI_ENOMEM, "out of memory"));
    if (!result && names && hosts) {
        int length;
        MPI_Get_processor_name(names[io->rank], &length);
        result =
            TRY_MPI(MPI_Allgather, MPI_IN_PLACE, 0, MPI_CHAR, names, sizeof *names, MPI_CHAR, comm);
        for (int rank = 0; rank < ranks; rank++)
            hosts[rank] = names[rank];
        if (!result && !io_aggregators_complete(look_up(hints, "cb_config_list"), hosts, ranks,
                                                known, io->count, io->aggregators))
            result = fail(RINGMPI_EUNMODELLED,
                          "MPI lists only %d of the file's %d aggregators, and its driver does not "
                          "choose them by cb_config_list",
                          known, io->count);
        result = agree(comm, result);
    }
    free(hosts);
    free(names);
    return result;
}

int ringmpi_io_open(MPI_Comm comm, MPI_File file, struct ringmpi_io **io)
{
    if (io)
        *io = NULL;
    if (comm == MPI_COMM_NULL)
        return fail(RINGMPI_EINVAL, "the communicator is MPI_COMM_NULL");
    int ranks;
    MPI_Comm_size(comm, &ranks);
    struct hints hints = { .info = MPI_INFO_NULL };
    struct ringmpi_io *made = calloc(1, sizeof *made + (size_t)ranks * sizeof(int));
    int result = !io     ? fail(RINGMPI_EINVAL, "the place for the result is NULL")
                 : !made ? fail(RINGMPI_ENOMEM, "out of memory")
                         : check_ranks(comm, file);
    if (!result)
        result = TRY_MPI(MPI_File_get_info, file, &hints.info);
    result = agree(comm, result);
    if (!result && made && io) {
        made->file = file;
        MPI_Comm_rank(comm, &made->rank);
        made->count = io_rules_from_hints(look_up, &hints).aggregators;
        int known = io_aggregators_parse(look_up(&hints, "romio_aggregator_list"), ranks,
                                         MIN(made->count, ranks), made->aggregators);
        if (made->count < 1 || made->count > ranks)
            result = fail(RINGMPI_EUNMODELLED, "MPI does not say how many aggregators there are");
        else if (known < made->count)
            result = complete_list(comm, ranks, &hints, known, made);
        *io = result ? NULL : made;
    }
    if (hints.info != MPI_INFO_NULL)
        MPI_Info_free(&hints.info);
    if (result || !io)
        free(made);
    return result;
}

void ringmpi_io_close(struct ringmpi_io *io)
{
    free(io);
}

const int *ringmpi_io_aggregators(const struct ringmpi_io *io, int *count)
{
    *count = io->count;
    return io->aggregators;
}

int ringmpi_io_is_aggregator(const struct ringmpi_io *io)
{
    for (int i = 0; i < io->count; i++) {
        if (io->aggregators[i] == io->rank)
            return 1;
    }
    return 0;
}

int ringmpi_io_aggregator_of(const struct ringmpi_io *io, MPI_Offset first, MPI_Offset last,
                             MPI_Offset offset, int *rank)
{
    if (!io || !rank)
        return fail(RINGMPI_EINVAL, "finding an aggregator needs a file and a place for the rank");
    *rank = MPI_PROC_NULL;
    if (first < 0 || offset < first || offset > last || last > IO_OFFSET_MAX)
        return fail(RINGMPI_EINVAL,
                    "offset %lld and range %lld-%lld do not satisfy 0 <= first <= offset <= last "
                    "<= 2^60",
                    (long long)offset, (long long)first, (long long)last);
    struct hints hints;
    int result = TRY_MPI(MPI_File_get_info, io->file, &hints.info);
    if (result)
        return result;
    struct io_rules rules = io_rules_from_hints(look_up, &hints);
    MPI_Info_free(&hints.info);
    if (!rules.modelled || rules.aggregators != io->count)
        return fail(RINGMPI_EUNMODELLED, "the file's driver, or romio_cb_pfr, divides it by rules "
                                         "that are not modelled; only UFS and NFS are");
    struct io_division division = io_divide(&rules, &(struct io_request){ first, last, 1 }, 1);
    *rank = io->aggregators[io_domain_of(&division, offset)];
    return 0;
}
