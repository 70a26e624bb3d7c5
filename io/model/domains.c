/* Whether ROMIO's generic driver aggregates a collective call, and how it then divides the file. */
#include "io/model/domains.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/util.h"

static enum io_mode mode_of(const char *value)
{
    if (value != NULL && strcasecmp(value, "enable") == 0)
        return IO_ENABLE;
    if (value != NULL && strcasecmp(value, "disable") == 0)
        return IO_DISABLE;
    return IO_AUTOMATIC;
}

/* ROMIO keeps numbers in an int and reads only their leading digits: to it "4M" is 4. */
static int number_of(const char *value)
{
    int number = value == NULL ? 0 : (int)strtol(value, NULL, 10);
    return MAX(number, 0);
}

static bool is_generic_driver(const char *name)
{
    return name != NULL && (strncmp(name, "UFS:", 4) == 0 || strncmp(name, "NFS:", 4) == 0);
}

struct io_rules io_rules_from_hints(io_hint_lookup *lookup, void *hints)
{
    struct io_rules rules;
    rules.mode[IO_WRITE] = mode_of(lookup(hints, "romio_cb_write"));
    rules.mode[IO_READ] = mode_of(lookup(hints, "romio_cb_read"));
    rules.aggregators = number_of(lookup(hints, "cb_nodes"));
    rules.stripe_bytes = number_of(lookup(hints, "striping_unit"));
    rules.min_domain_bytes = number_of(lookup(hints, "romio_min_fdomain_size"));
    rules.modelled = rules.aggregators > 0 &&
                     is_generic_driver(lookup(hints, "romio_filesystem_type")) &&
                     mode_of(lookup(hints, "romio_cb_pfr")) == IO_DISABLE;
    return rules;
}

enum io_outcome io_decide(const struct io_rules *rules, enum io_op op,
                          const struct io_request *requests, size_t ranks)
{
    bool unknown = false;
    bool interleaved = false;
    for (size_t rank = 0; rank < ranks; rank++) {
        const struct io_request *request = &requests[rank];
        if (request->bytes == IO_REQUEST_FAILED)
            return IO_FAILED;
        unknown |= request->bytes == IO_REQUEST_UNKNOWN;
        interleaved |=
            rank > 0 && request->start < requests[rank - 1].end && request->start <= request->end;
    }
    if (unknown)
        return IO_NOT_RECORDED;
    if (!rules->modelled)
        return IO_NOT_MODELLED;
    if (rules->mode[op] == IO_AUTOMATIC)
        return interleaved ? IO_INTERLEAVED : IO_NOT_INTERLEAVED;
    return rules->mode[op] == IO_ENABLE ? IO_ENABLED : IO_DISABLED;
}

struct io_division io_divide(const struct io_rules *rules, const struct io_request *requests,
                             size_t ranks)
{
    struct io_division division = {
        .low = requests[0].start,
        .high = requests[0].end,
        .stripe_bytes = rules->stripe_bytes,
        .count = rules->aggregators,
    };
    for (size_t rank = 1; rank < ranks; rank++) {
        division.low = MIN(division.low, requests[rank].start);
        division.high = MAX(division.high, requests[rank].end);
    }
    division.high = MAX(division.high, division.low - 1); /* when every request is empty */
    int64_t share = (division.high - division.low + division.count) / division.count;
    division.width = MAX(share, rules->min_domain_bytes);
    return division;
}

int64_t io_domain_start(const struct io_division *division, int index)
{
    if (index == 0)
        return division->low;
    if (index == division->count)
        return division->high + 1;
    int64_t start = division->low + index * division->width;
    int64_t stripe = division->stripe_bytes;
    if (stripe > 0)
        start = (start + stripe / 2) / stripe * stripe;
    return MIN(MAX(start, division->low), division->high + 1);
}

int io_domain_of(const struct io_division *division, int64_t offset)
{
    int below = 0;
    int above = division->count;
    while (above - below > 1) {
        int middle = below + (above - below) / 2;
        if (io_domain_start(division, middle) <= offset)
            below = middle;
        else
            above = middle;
    }
    return below;
}

void io_load_add(struct io_load *sum, struct io_load load)
{
    if (load.bytes == 0)
        return;
    if (sum->bytes == 0) {
        *sum = load;
        return;
    }
    sum->bytes += load.bytes;
    sum->first = MIN(sum->first, load.first);
    sum->last = MAX(sum->last, load.last);
}
