/* A table as text, for the disk and for the network alike.
 *
 * Each line is a checksum of 16 hexadecimal digits, a space, and JSON in ASCII. An image's lines
 * are {"changes": [[KIND, KEY, ENTRY]...]}. Its last also has "view", "revision", "user_revision"
 * and the table's "digest", so that a line that is missing shows. On disk, later changes follow in
 * lines with all of those but the digest, in which an ENTRY may be null. */
#ifndef DAEMON_CORE_REGISTRY_IMAGE_H
#define DAEMON_CORE_REGISTRY_IMAGE_H

#include "daemon/core/registry/table.h"
#include "daemon/core/view.h"
#include "lib/base/bytes.h"

enum {
    IMAGE_SUM_DIGITS = 16,
};

/* Append a line, taking the reference to `json`. */
void image_append_line(struct bytes *text, json_t *json);

/* Take a line, as a new object. Returns NULL if it is damaged, or if there is no whole line, in
 * which case nothing is taken. */
json_t *image_take_line(struct bytes *text);

/* A line of changes, whose reference this takes, that bring a copy up to this table in
 * that view. */
json_t *image_mark(json_t *changes, const struct table *table, uint64_t view);

/* Apply a line to a table. If it has a position, *position becomes that. Returns false, with the
 * table unchanged, if it is malformed. */
bool image_apply(struct table *table, const json_t *line, struct registry_position *position);

/* Writes a table as it was at one moment, a line at a time. All zeros is closed. */
struct image_writer {
    struct table table;
    uint64_t view;
    unsigned kind;
    void *next; /* in that kind's entries */
};

void image_writer_open(struct image_writer *writer, const struct table *table, uint64_t view);
void image_writer_close(struct image_writer *writer);

static inline bool image_writer_is_open(const struct image_writer *writer)
{
    return writer->table.entries[0] != NULL;
}

/* Append a line of about `line_bytes`. After the last, the writer is closed. */
void image_write(struct image_writer *writer, struct bytes *text, size_t line_bytes);

enum image_state {
    IMAGE_PARTIAL,
    IMAGE_WHOLE,
    IMAGE_DAMAGED,
};

/* Take whole lines of an image into a table, up to and with its last. */
enum image_state image_read(struct table *table, struct bytes *text,
                            struct registry_position *position);

#endif
