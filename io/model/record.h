/* What is known of one opening of a file: its hints, its aggregators and its collective calls, in
 * bounded memory. Its JSON form, which man/ringd-io.7 describes, is what the ring stores. */
#ifndef IO_MODEL_RECORD_H
#define IO_MODEL_RECORD_H

#include <jansson.h>

#include "io/model/domains.h"

enum {
    IO_RECORD_VERSION = 1,
    IO_RECORD_CALLS_MAX = 100,     /* calls listed one by one; the rest are only summed */
    IO_RECORD_ROWS_MAX = 2500,     /* domains and requests after which no further call is listed */
    IO_RECORD_REQUESTS_MAX = 1024, /* ranks up to which a listed call has their requests */
    IO_RECORD_IGNORED_MAX = 64,    /* ignored hints */
};

/* Registry keys: IO_KEY_JOB + JOB marks a traced job, and IO_KEY_FILE + "JOB/..." is a record. */
#define IO_KEY_JOB "io/job/"
#define IO_KEY_FILE "io/file/"

/* Where a record's aggregators come from. */
enum io_source {
    IO_SOURCE_MPI,
    IO_SOURCE_COMPUTED, /* MPI's list was cut short */
    IO_SOURCE_UNKNOWN,  /* and could not be completed */
    IO_SOURCE_PLAN,     /* nothing ran, so nothing at all was read from MPI */
};

struct io_opening {
    const char *path;
    int ranks;
    const char *const *nodes; /* of each rank: the ring's name for its node */
    const char *const *hosts; /* of each rank: the processor name, which is what ROMIO goes by */
    int aggregator_count;
    const int *aggregators;
    enum io_source source;
    int64_t block_bytes; /* the file system's stripe or block size; 0 if unknown */
};

struct io_call {
    const char *function;
    enum io_op op;
    enum io_outcome outcome;
    const struct io_request *requests;  /* of each rank */
    const struct io_division *division; /* these two only if two-phase I/O ran */
    const struct io_load *loads;        /* of each aggregator */
};

struct io_record;

/* Copies what it needs of `opening`. NULL if memory runs out; later calls then merely leave out
 * what they cannot store. */
struct io_record *io_record_create(const struct io_opening *opening);
void io_record_destroy(struct io_record *record);

/* False for IO_SOURCE_UNKNOWN. No two-phase call may be added to such a record. */
bool io_record_knows_aggregators(const struct io_record *record);

/* Note the hints now in effect, an object of strings, and which of those just `asked` for, which
 * may be NULL, they do not bear out. `when` names the call that asked. Both are borrowed. */
void io_record_hints(struct io_record *record, json_t *in_effect, json_t *asked, const char *when);

void io_record_call(struct io_record *record, const struct io_call *call);

/* Count a call of which not even the kind is known. */
void io_record_lost_call(struct io_record *record);

void io_record_close(struct io_record *record);

/* A new object, or NULL. It shares with the record only values that never change, so another thread
 * may read it while the record grows. */
json_t *io_record_json(const struct io_record *record);

/* An io_hint_lookup for an object of strings. */
const char *io_json_hint(void *hints, const char *key);

#endif
