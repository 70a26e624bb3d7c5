/* Pointers by number, for what a part keeps about each process, world or site of a job. */
#ifndef JOBS_CORE_TABLE_H
#define JOBS_CORE_TABLE_H

#include "lib/base/alloc.h"

/* All zeros is an empty table. */
struct table {
    void **items;
    size_t count; /* one more than the highest number that was put */
    size_t capacity;
};

/* NULL if nothing was put there. */
static inline void *table_at(const struct table *table, size_t number)
{
    return number < table->count ? table->items[number] : NULL;
}

static inline void table_put(struct table *table, size_t number, void *item)
{
    if (number >= table->capacity) {
        table->capacity = 2 * number + 1;
        table->items = must(reallocarray(table->items, table->capacity, sizeof *table->items));
    }
    while (table->count <= number)
        table->items[table->count++] = NULL;
    table->items[number] = item;
}

/* Empty the table, and pass each item to `destroy` unless that is NULL. */
static inline void table_clear(struct table *table, void (*destroy)(void *item))
{
    for (size_t i = 0; destroy != NULL && i < table->count; i++) {
        if (table->items[i] != NULL)
            destroy(table->items[i]);
    }
    free(table->items);
    *table = (struct table){ 0 };
}

#endif
