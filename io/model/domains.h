/* Whether ROMIO's generic driver aggregates a collective call, and how it then divides the file.
 * man/ringd-io.7 states the rules. Byte ranges are inclusive. */
#ifndef IO_MODEL_DOMAINS_H
#define IO_MODEL_DOMAINS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The highest offset handled, which leaves the arithmetic room not to overflow. */
#define IO_OFFSET_MAX (INT64_C(1) << 60)

/* Records store these numbers, and those of enum io_outcome. */
enum io_op {
    IO_WRITE,
    IO_READ,
    IO_OPS,
};

enum io_mode {
    IO_AUTOMATIC,
    IO_ENABLE,
    IO_DISABLE,
};

/* What a file's hints mean for its collective calls. */
struct io_rules {
    bool modelled; /* false if the driver or romio_cb_pfr selects another algorithm */
    enum io_mode mode[IO_OPS];
    int aggregators;
    int64_t stripe_bytes; /* 0 if domains are not aligned */
    int64_t min_domain_bytes;
};

/* The value of a hint in effect, or NULL. It need only last until the next call. */
typedef const char *io_hint_lookup(void *hints, const char *key);

struct io_rules io_rules_from_hints(io_hint_lookup *lookup, void *hints);

/* One rank's part in a call, as ROMIO sees it. An empty request has a start and an end too. */
struct io_request {
    int64_t start;
    int64_t end;
    int64_t bytes; /* of data between them, or one of the two values below */
};

enum {
    IO_REQUEST_FAILED = -1,
    IO_REQUEST_UNKNOWN = -2,
};

enum io_outcome {
    IO_INTERLEAVED, /* two-phase I/O ran */
    IO_ENABLED,
    IO_NOT_INTERLEAVED, /* each rank did its own I/O */
    IO_DISABLED,
    IO_NOT_MODELLED, /* there is no telling */
    IO_FAILED,
    IO_NOT_RECORDED,
    IO_OUTCOMES,
};

static inline bool io_is_two_phase(enum io_outcome outcome)
{
    return outcome <= IO_ENABLED;
}

/* What becomes of a call, given the requests of all ranks in order. */
enum io_outcome io_decide(const struct io_rules *rules, enum io_op op,
                          const struct io_request *requests, size_t ranks);

/* The bytes low..high, cut into one domain for each aggregator. */
struct io_division {
    int64_t low;
    int64_t high;
    int64_t width; /* of a domain, before it is aligned */
    int64_t stripe_bytes;
    int count;
};

/* Divide the range that the requests span. There is at least one request and one aggregator. */
struct io_division io_divide(const struct io_rules *rules, const struct io_request *requests,
                             size_t ranks);

/* The first byte of a domain, for 0 <= index <= count. A domain ends where the next starts, and so
 * may be empty. */
int64_t io_domain_start(const struct io_division *division, int index);

/* The index of the domain that holds a byte of low..high. */
int io_domain_of(const struct io_division *division, int64_t offset);

/* The data that falls in one domain. All zero if there is none. */
struct io_load {
    int64_t bytes;
    int64_t first;
    int64_t last;
};

void io_load_add(struct io_load *sum, struct io_load load);

#endif
