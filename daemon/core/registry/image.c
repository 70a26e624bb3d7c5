/* A table as text. */
#include "daemon/core/registry/image.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"

enum {
    SUM_SIZE = IMAGE_SUM_DIGITS + 1, /* with its space */
    ENTRY_OVERHEAD = 32,
};

static void format_sum(char sum[SUM_SIZE + 1], const char *json, size_t size)
{
    snprintf(sum, SUM_SIZE + 1, "%016" PRIx64 " ", table_checksum(json, size));
}

void image_append_line(struct bytes *text, json_t *json)
{
    char *line = must(json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII));
    size_t size = strlen(line);
    char sum[SUM_SIZE + 1];
    format_sum(sum, line, size);
    bytes_append(text, sum, SUM_SIZE);
    bytes_append(text, line, size);
    bytes_append(text, "\n", 1);
    free(line);
    json_decref(json);
}

json_t *image_take_line(struct bytes *text)
{
    const char *line = text->data;
    const char *end = text->size > 0 ? memchr(line, '\n', text->size) : NULL;
    if (!end)
        return NULL;
    size_t size = (size_t)(end - line);
    bytes_consume(text, size + 1);
    if (size < SUM_SIZE)
        return NULL;
    char sum[SUM_SIZE + 1];
    format_sum(sum, line + SUM_SIZE, size - SUM_SIZE);
    return memcmp(sum, line, SUM_SIZE) == 0 ? json_loadb(line + SUM_SIZE, size - SUM_SIZE, 0, NULL)
                                            : NULL;
}

json_t *image_mark(json_t *changes, const struct table *table, uint64_t view)
{
    return must(json_pack("{s:I, s:I, s:I, s:o}", "view", (json_int_t)view, "revision",
                          (json_int_t)table->revision, "user_revision",
                          (json_int_t)table->user_revision, "changes", changes));
}

static bool is_change(const json_t *change)
{
    json_int_t kind = json_integer_value(json_array_get(change, 0));
    const json_t *entry = json_array_get(change, 2);
    return kind >= 0 && kind < KIND_COUNT && json_is_string(json_array_get(change, 1)) &&
           (json_is_object(entry) || json_is_null(entry));
}

bool image_apply(struct table *table, const json_t *line, struct registry_position *position)
{
    const json_t *changes = json_object_get(line, "changes"), *change;
    size_t i;
    json_array_foreach (changes, i, change) {
        if (!is_change(change))
            return false;
    }
    json_array_foreach (changes, i, change) {
        json_t *entry = json_array_get(change, 2);
        table_place(table, (enum table_kind)json_integer_value(json_array_get(change, 0)),
                    json_string_value(json_array_get(change, 1)),
                    json_is_null(entry) ? NULL : entry);
    }
    table->changed = false;
    if (json_object_get(line, "revision")) {
        table->revision = unsigned_at(line, "revision");
        table->user_revision = unsigned_at(line, "user_revision");
        *position = (struct registry_position){ unsigned_at(line, "view"), table->revision };
    }
    return json_is_array(changes);
}

void image_writer_open(struct image_writer *writer, const struct table *table, uint64_t view)
{
    *writer = (struct image_writer){ .view = view };
    table_copy(&writer->table, table);
    writer->next = json_object_iter(writer->table.entries[0]);
}

void image_writer_close(struct image_writer *writer)
{
    table_close(&writer->table);
}

void image_write(struct image_writer *writer, struct bytes *text, size_t line_bytes)
{
    json_t *changes = must(json_array());
    for (size_t size = 0; writer->kind < KIND_COUNT && size < line_bytes;) {
        if (!writer->next) {
            writer->next = ++writer->kind < KIND_COUNT
                               ? json_object_iter(writer->table.entries[writer->kind])
                               : NULL;
            continue;
        }
        const char *key = json_object_iter_key(writer->next);
        json_t *entry = json_object_iter_value(writer->next);
        json_array_append_new(changes, must(json_pack("[i, s, O]", (int)writer->kind, key, entry)));
        size += ENTRY_OVERHEAD + table_size_of(key, entry);
        writer->next = json_object_iter_next(writer->table.entries[writer->kind], writer->next);
    }
    if (writer->kind < KIND_COUNT) {
        image_append_line(text, json_pack("{s:o}", "changes", changes));
        return;
    }
    json_t *last = image_mark(changes, &writer->table, writer->view);
    json_object_set_new(last, "digest", json_integer((json_int_t)writer->table.digest));
    image_append_line(text, last);
    image_writer_close(writer);
}

enum image_state image_read(struct table *table, struct bytes *text,
                            struct registry_position *position)
{
    enum image_state state = IMAGE_PARTIAL;
    while (state == IMAGE_PARTIAL && text->size > 0 && memchr(text->data, '\n', text->size)) {
        json_t *line = image_take_line(text);
        if (!image_apply(table, line, position))
            state = IMAGE_DAMAGED;
        else if (json_object_get(line, "revision"))
            state = unsigned_at(line, "digest") == table->digest ? IMAGE_WHOLE : IMAGE_DAMAGED;
        json_decref(line);
    }
    return state;
}
