/* The registry's contents. */
#include "daemon/core/registry/table.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"

void table_open(struct table *table)
{
    *table = (struct table){ 0 };
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        table->entries[kind] = must(json_object());
}

void table_close(struct table *table)
{
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        json_decref(table->entries[kind]);
    *table = (struct table){ 0 };
}

void table_copy(struct table *to, const struct table *from)
{
    *to = *from;
    to->on_change = NULL;
    for (unsigned kind = 0; kind < KIND_COUNT; kind++)
        to->entries[kind] = must(json_copy(from->entries[kind]));
}

uint64_t table_checksum(const void *bytes, size_t size)
{
    static const unsigned char no_key[crypto_shorthash_KEYBYTES];
    unsigned char hash[crypto_shorthash_BYTES];
    crypto_shorthash(hash, bytes, size, no_key);
    uint64_t sum = 0;
    for (size_t i = 0; i < sizeof hash; i++)
        sum = sum << 8 | hash[i];
    return sum >> 1;
}

/* A queue changes often and may be long, so its length and its head stand for it. */
static uint64_t hash_of(enum table_kind kind, const char *key, const json_t *entry)
{
    const json_t *queue = json_object_get(entry, "queue");
    const json_t *owned = queue ? json_array_get(queue, 0) : entry;
    const char *value = text_at(entry, "value");
    uint64_t parts[] = {
        kind,
        table_checksum(key, strlen(key)),
        table_checksum(value, strlen(value)),
        unsigned_at(entry, "revision"),
        unsigned_at(owned, "rank"),
        unsigned_at(owned, "client"),
        json_array_size(queue),
    };
    return table_checksum(parts, sizeof parts);
}

size_t table_size_of(const char *key, const json_t *entry)
{
    size_t size = strlen(key) + json_string_length(json_object_get(entry, "value"));
    size_t i;
    const json_t *waiter;
    json_array_foreach (json_object_get(entry, "queue"), i, waiter)
        size += 64 + strlen(text_at(waiter, "note"));
    return size;
}

static void account(struct table *table, enum table_kind kind, const char *key, const json_t *entry,
                    int sign)
{
    table->bytes[kind] += (size_t)sign * table_size_of(key, entry);
    if (json_is_true(json_object_get(entry, REGISTRY_FLAG_PINNED))) {
        table->pinned_count += (size_t)sign;
        table->pinned_bytes += (size_t)sign * table_size_of(key, entry);
    }
    table->digest ^= hash_of(kind, key, entry);
}

bool table_place(struct table *table, enum table_kind kind, const char *key, json_t *entry)
{
    const json_t *old = table_get(table, kind, key);
    if (!old && !entry)
        return false;
    char *name = must(strdup(key)); /* it may be the old entry's own */
    if (old)
        account(table, kind, name, old, -1);
    json_object_del(table->entries[kind], name);
    if (entry) {
        account(table, kind, name, entry, 1);
        json_object_set(table->entries[kind], name, entry);
    }
    table->changed = true;
    if (kind == KIND_STORED || kind == KIND_LEASED)
        table->user_revision = table->revision + 1;
    if (table->on_change)
        table->on_change(table->context, kind, name, entry);
    free(name);
    return old != NULL;
}

void table_write(struct table *table, enum table_kind kind, const char *key, json_t *entry)
{
    json_object_set_new(must(entry), "revision", json_integer((json_int_t)table->revision + 1));
    table_place(table, kind, key, entry);
    json_decref(entry);
}

void table_commit(struct table *table)
{
    table->revision += table->changed;
    table->changed = false;
}
