/* What MPI and the system say about a file that has just been opened. */
#include "io/trace/opening.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/model/aggregators.h"
#include "io/trace/locator.h"
#include "io/trace/publish.h"
#include "lib/base/text.h"

void opening_find_place(struct opening_place *place)
{
    int length;
    *place = (struct opening_place){ .pid = getpid() };
    PMPI_Get_processor_name(place->host, &length);
    text_copy(place->node, sizeof place->node, *publish_node() ? publish_node() : place->host);
}

/* The absolute path, without a prefix such as "ufs:" that names the driver. */
static const char *resolve(const char *name, char path[PATH_MAX])
{
    const char *colon = strchr(name, ':');
    if (realpath(name, path) != NULL || (colon != NULL && realpath(colon + 1, path) != NULL))
        return path;
    return name;
}

static void find_aggregators(struct io_opening *opening, json_t *hints, int *listed)
{
    int count = opening->aggregator_count;
    int known = io_aggregators_parse(io_json_hint(hints, "romio_aggregator_list"), opening->ranks,
                                     count, listed);
    if (count == 0) {
        opening->source = IO_SOURCE_SEEN;
    } else if (known == count) {
        opening->source = IO_SOURCE_MPI;
    } else if (io_aggregators_complete(io_json_hint(hints, "cb_config_list"), opening->hosts,
                                       opening->ranks, known, count, listed)) {
        opening->source = IO_SOURCE_COMPUTED;
    } else {
        opening->source = IO_SOURCE_UNKNOWN;
        opening->aggregator_count = known;
    }
}

struct io_record *opening_record(const char *name, json_t *hints,
                                 const struct opening_place *places, int ranks)
{
    char path[PATH_MAX];
    struct stat status;
    const char **names = calloc(2 * (size_t)ranks, sizeof *names);
    int *listed = calloc(2 * (size_t)ranks, sizeof *listed); /* and then the pids */
    struct io_record *record = NULL;
    if (names != NULL && listed != NULL) {
        for (int rank = 0; rank < ranks; rank++) {
            names[rank] = places[rank].node;
            names[ranks + rank] = places[rank].host;
            listed[ranks + rank] = places[rank].pid;
        }
        struct io_opening opening = {
            .path = resolve(name, path),
            .ranks = ranks,
            .nodes = names,
            .hosts = names + ranks,
            .pids = listed + ranks,
            .library = locator_library(),
            .aggregator_count = locator_rules(hints).aggregators,
            .aggregators = listed,
        };
        opening.block_bytes = stat(opening.path, &status) == 0 ? status.st_blksize : 0;
        find_aggregators(&opening, hints, listed);
        record = io_record_create(&opening);
    }
    free(names);
    free(listed);
    return record;
}
