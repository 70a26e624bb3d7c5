/* A file's record as the ring stores it, and how that becomes what man/ringd-io.7 describes.
 *
 * Format 1 is stored as it is shown. Format 2 keeps its lists as tables, with these columns. */
#ifndef IO_MODEL_STORED_H
#define IO_MODEL_STORED_H

#include <jansson.h>

#define IO_AGGREGATORS_COLUMNS "rank calls bytes"

/* A listed call is an array of these. Its last three are null where they are not known. */
enum io_stored_call {
    IO_STORED_FUNCTION,
    IO_STORED_OP,
    IO_STORED_REASON,
    IO_STORED_FACTS,
    IO_STORED_DOMAINS,
    IO_STORED_REQUESTS,
    IO_STORED_SPLIT,
    IO_STORED_MOVED,
};
#define IO_FACTS_COLUMNS "number bytes disagrees"
#define IO_DOMAINS_COLUMNS "rank first last bytes assigned_first assigned_last"
#define IO_REQUESTS_COLUMNS "rank first last bytes"
#define IO_SPLIT_COLUMNS "start_seconds wait_seconds exchange_seconds disk_seconds last_rank"
#define IO_MOVED_COLUMNS "rank first last bytes disk_seconds"

/* In "timing". Its times are by rank, and its nodes in the order of the record's. A lane of its
 * timeline is [RANK, MPI, DISK, WAIT]. */
#define IO_OBSERVED_COLUMNS                                                               \
    "rank first last bytes_written bytes_read bytes_read_back system_calls disk_seconds " \
    "mpi_seconds"
#define IO_NODES_COLUMNS "late_seconds slow_seconds"
#define IO_TIMES_COLUMNS                                                                      \
    "pid wait_seconds exchange_seconds disk_seconds open_seconds sync_seconds close_seconds " \
    "other_seconds " IO_NODES_COLUMNS
#define IO_TRANSFERS_COLUMNS                                                                \
    "collective op calls bytes ranks system_calls bytes_moved bytes_read_back mpi_seconds " \
    "disk_seconds"

/* Turn a stored record of a known format into the one that is shown, in place. */
void io_stored_expand(json_t *file);

/* A new array with the name of each rank's node. */
json_t *io_nodes_by_rank(const json_t *file);

#endif
