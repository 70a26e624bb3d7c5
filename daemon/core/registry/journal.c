/* Keeping a table on disk. */
#include "daemon/core/registry/journal.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    SLACK_LINES = 8, /* by which the changes may outgrow the image before the file is made anew */
    PENDING_MAX =
        1 << 17, /* more than a table holds, so only a disk that fails lets so many wait */
};

static void drop_ephemeral(struct table *table)
{
    uint64_t user_revision = table->user_revision;
    for (enum table_kind kind = KIND_OWNED; kind < KIND_COUNT; kind++) {
        for (void *first; (first = json_object_iter(table->entries[kind]));)
            table_place(table, kind, json_object_iter_key(first), NULL);
    }
    table->changed = false;
    table->user_revision = user_revision;
}

/* Whether a line of changes begins anywhere after the first byte: damage may have hit a newline. */
static bool has_sound_line(const char *text, size_t size)
{
    static const char start[] = " {\"view\":";
    const char *end = text + size;
    json_t *line = NULL;
    for (const char *at = text + MIN(size, (size_t)IMAGE_SUM_DIGITS + 1);
         !line && (at = memmem(at, (size_t)(end - at), start, sizeof start - 1)); at++)
        line = image_take_line(&(struct bytes){ .data = (char *)at - IMAGE_SUM_DIGITS,
                                                .size = (size_t)(end - at) + IMAGE_SUM_DIGITS });
    json_decref(line);
    return line != NULL;
}

/* Returns how much of the text is sound. */
static size_t replay(struct journal *journal, struct table *table, struct bytes rest)
{
    const char *text = rest.data;
    size_t size = rest.size, sound = 0;
    for (json_t *line; (line = image_take_line(&rest));) {
        bool applied = image_apply(table, line, &journal->kept);
        json_decref(line);
        if (!applied)
            break;
        sound = size - rest.size;
    }
    journal->damaged = has_sound_line(text + sound, size - sound);
    return sound;
}

enum journal_finding journal_load(struct journal *journal, struct table *table, const char *text,
                                  size_t size)
{
    struct bytes rest = { .data = (char *)text, .size = size };
    json_t *header = image_take_line(&rest);
    uint64_t format = unsigned_at(header, "format"), node = unsigned_at(header, "node");
    json_decref(header);
    if (format > JOURNAL_FORMAT)
        return JOURNAL_TOO_NEW;
    if (!text || (format != 0 && node != journal->node))
        return JOURNAL_SOUND;
    if (format != 0 && image_read(table, &rest, &journal->kept) == IMAGE_WHOLE) {
        journal->image_size = size - rest.size;
        journal->size = journal->image_size + replay(journal, table, rest);
        drop_ephemeral(table);
    } else {
        table_close(table);
        table_open(table);
        journal->kept = (struct registry_position){ 0 };
        journal->damaged = true;
    }
    /* A damaged file stays until it is replaced, so that the next start finds it so too. */
    if (journal->damaged)
        journal->size = 0;
    return journal->damaged ? JOURNAL_DAMAGED : JOURNAL_SOUND;
}

static void forget_next_file(struct journal *journal)
{
    image_writer_close(&journal->writer);
    bytes_clear(&journal->image);
    bytes_clear(&journal->tail);
}

void journal_close(struct journal *journal)
{
    forget_next_file(journal);
    json_decref(journal->pending);
    journal->pending = NULL;
}

void journal_note(struct journal *journal, enum table_kind kind, const char *key, json_t *entry)
{
    if (kind >= KIND_OWNED)
        return;
    if (json_object_size(journal->pending) > PENDING_MAX)
        journal_restart(journal, (struct bytes){ 0 }, journal->kept);
    if (!journal->pending)
        journal->pending = must(json_object());
    json_t *name = must(json_sprintf("%d%s", (int)kind, key));
    json_object_del(journal->pending, json_string_value(name));
    json_object_set_new(journal->pending, json_string_value(name),
                        must(json_pack("[i, s, O?]", (int)kind, key, entry)));
    json_decref(name);
}

void journal_restart(struct journal *journal, struct bytes image, struct registry_position position)
{
    journal_close(journal);
    journal->size = 0;
    journal->image = image;
    journal->image_position = position;
}

static struct bytes cut_group(struct journal *journal, const struct table *table, uint64_t view)
{
    json_t *changes = must(json_array()), *change;
    const char *name;
    json_object_foreach (journal->pending, name, change)
        json_array_append(changes, change);
    json_object_clear(journal->pending);
    struct bytes line = { 0 };
    image_append_line(&line, image_mark(changes, table, view));
    return line;
}

static void begin_write(struct journal *journal, struct bytes text, uint64_t offset,
                        struct registry_position position)
{
    journal->writing = true;
    journal->being_written = position;
    journal->size = offset + text.size;
    journal->write(journal->context, text, offset);
}

static void replace_file(struct journal *journal)
{
    struct bytes text = { 0 };
    image_append_line(&text, json_pack("{s:i, s:I}", "format", JOURNAL_FORMAT, "node",
                                       (json_int_t)journal->node));
    bytes_append(&text, journal->image.data, journal->image.size);
    journal->image_size = text.size;
    bytes_append(&text, journal->tail.data, journal->tail.size);
    forget_next_file(journal);
    begin_write(journal, text, 0, journal->image_position);
}

static bool makes_next_file(const struct journal *journal)
{
    return image_writer_is_open(&journal->writer) || journal->image.size > 0;
}

bool journal_flush(struct journal *journal, const struct table *table, uint64_t view,
                   struct registry_position needed)
{
    struct registry_position now = { view, table->revision };
    bool outgrown = journal->size > 2 * journal->image_size + SLACK_LINES * journal->line_bytes;
    if (!makes_next_file(journal) && (journal->size == 0 || outgrown)) {
        /* Changes that are in the image and still pending do no harm a second time. */
        image_writer_open(&journal->writer, table, view);
        journal->image_position = now;
    }
    if (image_writer_is_open(&journal->writer))
        image_write(&journal->writer, &journal->image, journal->line_bytes);
    if (journal->writing)
        return image_writer_is_open(&journal->writer);

    if (journal->image.size > 0 && !image_writer_is_open(&journal->writer)) {
        replace_file(journal);
    } else if (journal->size > 0 &&
               (json_object_size(journal->pending) > 0 || position_before(journal->kept, needed))) {
        struct bytes group = cut_group(journal, table, view);
        if (makes_next_file(journal)) {
            bytes_append(&journal->tail, group.data, group.size);
            journal->image_position = now;
        }
        begin_write(journal, group, journal->size, now);
    }
    return image_writer_is_open(&journal->writer);
}

void journal_written(struct journal *journal)
{
    journal->writing = journal->damaged = false;
    journal->kept = journal->being_written;
}
