/* Folding equal output. */
#include "ctl/job/fold.h"

#include <string.h>
#include <unistd.h>

struct text {
    struct bytes bytes;
    bool written;
};

static struct text *text_of(struct fold *fold, size_t process)
{
    if (table_at(&fold->texts, process) == NULL)
        table_put(&fold->texts, process, must(calloc(1, sizeof(struct text))));
    return table_at(&fold->texts, process);
}

void fold_add(struct fold *fold, size_t process, const struct bytes *data, struct output *output,
              struct output_source *source)
{
    struct text *text = text_of(fold, process);
    bytes_append(&text->bytes, data->data, data->size);
    text->written |= text->bytes.size > FOLD_BYTES_MAX;
    if (text->written) {
        output_lines(output, source, text->bytes.data, text->bytes.size, false);
        bytes_clear(&text->bytes);
    }
}

static bool is_same(const struct bytes *a, const struct bytes *b)
{
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

static void write_text(struct output *output, const char *text)
{
    output_write(output, STDOUT_FILENO, text, strlen(text));
}

static void write_group(struct fold *fold, size_t first, const json_t *nodes, struct output *output)
{
    const struct bytes *bytes = &text_of(fold, first)->bytes;
    for (size_t i = first; i < json_array_size(nodes); i++) {
        struct text *other = text_of(fold, i);
        const char *name = json_string_value(json_array_get(nodes, i));
        if (other->written || !is_same(bytes, &other->bytes))
            continue;
        other->written = true;
        write_text(output, i == first ? "== " : ",");
        write_text(output, name != NULL ? name : "");
    }
    write_text(output, " ==\n");
    output_write(output, STDOUT_FILENO, bytes->data, bytes->size);
    if (bytes->size > 0 && bytes->data[bytes->size - 1] != '\n')
        write_text(output, "\n");
}

static void destroy(void *item)
{
    struct text *text = item;
    bytes_clear(&text->bytes);
    free(text);
}

void fold_end(struct fold *fold, const json_t *nodes, struct output *output)
{
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        if (!text_of(fold, i)->written)
            write_group(fold, i, nodes, output);
    }
    table_clear(&fold->texts, destroy);
}
