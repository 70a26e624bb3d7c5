/* What is known of one opening of a file: its hints, its aggregators, its collective calls and what
 * each rank was seen to do, in bounded memory. The ring stores its JSON form: see stored.h. */
#ifndef IO_MODEL_RECORD_H
#define IO_MODEL_RECORD_H

#include <jansson.h>

#include "io/model/tally.h"

enum {
    IO_RECORD_VERSION = 2,
    IO_RECORD_CALLS_MAX = 100,     /* calls listed one by one; the rest are only summed */
    IO_RECORD_ROWS_MAX = 2500,     /* of the listed calls' tables, after which no more are listed */
    IO_RECORD_REQUESTS_MAX = 1024, /* ranks up to which a listed call has their requests */
    IO_RECORD_IGNORED_MAX = 64,    /* ignored hints */
};

/* Registry keys: IO_KEY_JOB + JOB marks a traced job, and IO_KEY_FILE + "JOB/..." is a record. */
#define IO_KEY_JOB "io/job/"
#define IO_KEY_FILE "io/file/"

#define IO_LIBRARY_OMPIO "Open MPI" /* the one library that has no use for ROMIO's hints */

/* Where a record's aggregators come from. */
enum io_source {
    IO_SOURCE_MPI,
    IO_SOURCE_COMPUTED, /* MPI's list was cut short */
    IO_SOURCE_UNKNOWN,  /* and could not be completed */
    IO_SOURCE_SEEN,     /* MPI names none, so they are the ranks that did collective calls' I/O */
    IO_SOURCE_PLAN,     /* nothing ran, so nothing at all was read from MPI */
};

struct io_opening {
    const char *path;
    int ranks;
    const char *const *nodes; /* of each rank: the ring's name for its node */
    const char *const *hosts; /* of each rank: the processor name, which is what ROMIO goes by */
    const int *pids;          /* of each rank; NULL in a plan */
    const char *library;      /* the MPI's name; NULL in a plan */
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
    const struct io_measure *measures;  /* of each rank; NULL in a plan */
};

struct io_record;

/* Copies what it needs of `opening`. NULL if memory runs out; later calls then merely leave out
 * what they cannot store. */
struct io_record *io_record_create(const struct io_opening *opening);
void io_record_destroy(struct io_record *record);

/* Whether MPI or the model names all of them. If not, no two-phase call may be added. */
bool io_record_knows_aggregators(const struct io_record *record);

/* Note the hints now in effect, an object of strings, and which of those just `asked` for, which
 * may be NULL, they do not bear out. `when` names the call that asked. Both are borrowed. */
void io_record_hints(struct io_record *record, json_t *in_effect, json_t *asked, const char *when);

void io_record_call(struct io_record *record, const struct io_call *call);

/* Count calls of which not even the kind is known. */
void io_record_lost_calls(struct io_record *record, int64_t count);

/* Add a meeting that moves no data, as io_meeting_add() does. Not for a plan, nor is the next. */
void io_record_meeting(struct io_record *record, enum io_activity activity,
                       const struct io_measure *measures);

/* Replace a rank's tally. Sets `grown` to the bytes that it has moved since the one before, and
 * returns the name of its node. */
const char *io_record_tally(struct io_record *record, int rank, const struct io_tally *tally,
                            int64_t grown[IO_OPS]);

void io_record_close(struct io_record *record);

/* A new object, or NULL. It shares with the record only values that never change, so another thread
 * may read it while the record grows. */
json_t *io_record_json(const struct io_record *record);

/* The name of an enum io_op; and a new {"op", "two_phase", "reason"} for it and an enum io_outcome.
 * Both are stored as numbers, and any number is accepted. */
const char *io_op_name(json_int_t op);
json_t *io_outcome_json(json_int_t op, json_int_t outcome);

/* An io_hint_lookup for an object of strings. */
const char *io_json_hint(void *hints, const char *key);

#endif
