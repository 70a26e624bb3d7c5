/* The registry's contents: entries by kind and key, one revision, and a digest of it all.
 *
 * An entry is a JSON object that never changes once it is in a table, so a shallow copy of a table
 * is a snapshot. It has "revision"; "value", or for a queue "queue"; and if a client owns it,
 * "rank", "since" and "client". */
#ifndef DAEMON_CORE_REGISTRY_TABLE_H
#define DAEMON_CORE_REGISTRY_TABLE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* These numbers are on disk. */
enum table_kind {
    KIND_STORED, /* a user's value */
    KIND_COUNTER,
    KIND_HISTORY,
    /* The rest end with their owners, and so with a restart of all. */
    KIND_OWNED,  /* shares its keys with KIND_HISTORY */
    KIND_LEASED, /* shares its keys with KIND_STORED */
    KIND_LOCK,
    KIND_BARRIER,
    KIND_COUNT,
};

/* As protocol level 2 spells them. lib/ring/registry.h says what they mean. */
#define REGISTRY_FLAG_HISTORY "durable"
#define REGISTRY_FLAG_IF_ABSENT "if_absent"
#define REGISTRY_FLAG_PINNED "spared"

struct table {
    json_t *entries[KIND_COUNT]; /* each by key, the least recently written first */
    size_t bytes[KIND_COUNT];
    size_t pinned_count; /* of the history */
    size_t pinned_bytes;
    uint64_t digest;
    uint64_t revision;
    uint64_t user_revision; /* of the latest change that a user may see only once it is on disk */
    bool changed;           /* since table_commit() */

    /* `entry` is NULL for one that has gone. May be NULL itself. */
    void (*on_change)(void *context, enum table_kind kind, const char *key, json_t *entry);
    void *context;
};

void table_open(struct table *table);

/* All zeros may be closed. */
void table_close(struct table *table);

/* Open `to` with the same contents, and no hook. */
void table_copy(struct table *to, const struct table *from);

static inline json_t *table_get(const struct table *table, enum table_kind kind, const char *key)
{
    return json_object_get(table->entries[kind], key);
}

/* What an entry counts against its kind's limit. */
size_t table_size_of(const char *key, const json_t *entry);

/* Put an entry as it is, or with NULL remove one. Returns whether there was one before. */
bool table_place(struct table *table, enum table_kind kind, const char *key, json_t *entry);

/* Put a new entry, whose reference this takes, as part of the next revision. */
void table_write(struct table *table, enum table_kind kind, const char *key, json_t *entry);

/* End a revision, if anything has changed. */
void table_commit(struct table *table);

/* A checksum, of 63 bits so that JSON can hold it. */
uint64_t table_checksum(const void *bytes, size_t size);

#endif
