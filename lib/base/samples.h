/* Measurements kept for their percentiles. A zeroed struct is empty. */
#ifndef BASE_SAMPLES_H
#define BASE_SAMPLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct samples {
    uint64_t *values;
    size_t count;
    size_t capacity;
};

/* Returns false, and adds nothing, when out of memory. */
bool samples_add(struct samples *samples, uint64_t value);

/* The least value that `percent` of them do not exceed, or 0 if there are none. Sorts them. */
uint64_t samples_percentile(struct samples *samples, unsigned percent);

/* Free the values, leaving it empty. */
void samples_clear(struct samples *samples);

#endif
