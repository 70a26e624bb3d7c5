/* Measurements kept for their percentiles. */
#include "lib/base/samples.h"

#include <stdlib.h>

#include "lib/base/util.h"

bool samples_add(struct samples *samples, uint64_t value)
{
    if (samples->count == samples->capacity) {
        size_t capacity = MAX(samples->capacity * 2, 1024);
        uint64_t *values = reallocarray(samples->values, capacity, sizeof(*values));
        if (values == NULL)
            return false;
        samples->values = values;
        samples->capacity = capacity;
    }
    samples->values[samples->count++] = value;
    return true;
}

static int compare_values(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

uint64_t samples_percentile(struct samples *samples, unsigned percent)
{
    if (samples->count == 0)
        return 0;
    qsort(samples->values, samples->count, sizeof(*samples->values), compare_values);
    size_t place = (samples->count * percent + 99) / 100;
    return samples->values[MAX(place, 1) - 1];
}

void samples_clear(struct samples *samples)
{
    free(samples->values);
    *samples = (struct samples){ 0 };
}
