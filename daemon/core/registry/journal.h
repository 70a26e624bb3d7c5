/* Keeping a table on disk: what to write, and how to read it back.
 *
 * The file is a line {"format", "node"}, an image, and then a line for each group of changes. One
 * write is under way at a time, and the changes that come meanwhile make the next group. So only
 * the last line can be torn, and a bad line with a good one after it is damage. */
#ifndef DAEMON_CORE_REGISTRY_JOURNAL_H
#define DAEMON_CORE_REGISTRY_JOURNAL_H

#include "daemon/core/registry/image.h"

enum {
    JOURNAL_FORMAT = 1,
};

enum journal_finding {
    JOURNAL_SOUND, /* or absent, or another node's; a torn tail is no fault */
    JOURNAL_DAMAGED,
    JOURNAL_TOO_NEW,
};

/* The owner sets the first four. */
struct journal {
    uint64_t node;
    size_t line_bytes;
    /* Write `text`, which this takes over, at `offset`, and end the file there. At 0 it replaces
     * the file atomically. Keep trying, and call journal_written() once it is on disk. */
    void (*write)(void *context, struct bytes text, uint64_t offset);
    void *context;

    struct registry_position kept; /* on disk */
    bool damaged;                  /* and not yet replaced */
    bool writing;
    struct registry_position being_written;
    uint64_t size; /* that the file will have; 0 if it is not one to add to */
    uint64_t image_size;
    json_t *pending; /* by kind and key: the latest change that is in no line yet */

    /* The next file, while it is being made. */
    struct image_writer writer;
    struct bytes image;
    struct bytes tail;
    struct registry_position image_position; /* of the two together */
};

/* Read a file into an empty table, as far as it is sound. */
enum journal_finding journal_load(struct journal *journal, struct table *table, const char *text,
                                  size_t size);

void journal_close(struct journal *journal);

/* For every change to the table. */
void journal_note(struct journal *journal, enum table_kind kind, const char *key, json_t *entry);

/* The table has become this image, which is taken over; or if that is empty, something else that
 * the file does not lead to. */
void journal_restart(struct journal *journal, struct bytes image,
                     struct registry_position position);

/* Begin a write, if none is under way and there are changes or the disk is short of `needed`. The
 * table is as of `view`. Returns whether it has more to do at once. */
bool journal_flush(struct journal *journal, const struct table *table, uint64_t view,
                   struct registry_position needed);

void journal_written(struct journal *journal);

/* What a member is to report of its disk. */
static inline struct registry_position journal_position(const struct journal *journal)
{
    return journal->damaged ? POSITION_UNKNOWN : journal->kept;
}

#endif
