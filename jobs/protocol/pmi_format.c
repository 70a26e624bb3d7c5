/* The text of PMI-1, by which MPICH talks to its launcher. */
#include "jobs/protocol/pmi_format.h"

#include <string.h>

#include "lib/base/escape.h"
#include "lib/base/text.h"

static bool starts_with(const char *text, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

size_t pmi_parse_program(const char *text, size_t size, struct bytes *fields)
{
    const char *end;
    for (size_t at = 0; (end = memchr(text + at, '\n', size - at)) != NULL;) {
        const char *line = text + at;
        at = (size_t)(end + 1 - text);
        if (starts_with(line, (size_t)(end + 1 - line), "endcmd\n"))
            return at;
        size_t before = fields->size;
        bool escaped = starts_with(text, size, PMI_ESCAPED_SPAWN);
        fields_add(fields, "%.*s", (int)(end - line), line);
        if (escaped)
            fields->size = before + escape_undo(fields->data + before) + 1;
    }
    return 0;
}

/* Returns the next field, if this one is called so; and otherwise NULL, as from then on. */
static const char *skip(const struct bytes *fields, const char *at, const char *stem, long number)
{
    char key[32] = "";
    text_append(key, sizeof key, number < 0 ? "%s=" : "%s%ld=", stem, number);
    return at != NULL && starts_with(at, (size_t)(fields->data + fields->size - at), key)
               ? at + strlen(at) + 1
               : NULL;
}

static const char *skip_pairs(const struct bytes *fields, const char *at, const char *count,
                              const char *key, const char *value)
{
    if (fields_get(fields, count) == NULL)
        return at;
    at = skip(fields, at, count, -1);
    for (long i = 0; at != NULL && (uint64_t)i < fields_number(fields, count); i++)
        at = skip(fields, skip(fields, at, key, i), value, i);
    return at;
}

bool pmi_program_is_sound(const struct bytes *fields)
{
    const char *at = fields_get(fields, "argcnt");
    if (at == NULL || fields_get(fields, PMI_ESCAPED) != NULL)
        return true;
    at += strlen(at) + 1;
    for (long i = 1; at != NULL && (uint64_t)i <= fields_number(fields, "argcnt"); i++)
        at = skip(fields, at, "arg", i);
    at = skip_pairs(fields, at, "preput_num", "preput_key_", "preput_val_");
    return skip_pairs(fields, at, "info_num", "info_key_", "info_val_") ==
           fields->data + fields->size;
}

void pmi_escape(const char *value, struct bytes *text)
{
    for (; *value != '\0'; value++) {
        if (*value == ' ' || *value == '\\')
            bytes_append(text, "\\", 1);
        bytes_append(text, value, 1);
    }
    bytes_append(text, "", 1);
}

size_t pmi_request_size(const char *text, size_t size)
{
    if (!starts_with(text, size, "mcmd=")) {
        const char *end = size > 0 ? memchr(text, '\n', size) : NULL;
        return end != NULL ? (size_t)(end + 1 - text) : 0;
    }
    for (size_t total = 0;;) {
        struct bytes fields = { 0 };
        size_t used = pmi_parse_program(text + total, size - total, &fields);
        bool is_last = fields_number(&fields, "spawnssofar") >= fields_number(&fields, "totspawns");
        bytes_clear(&fields);
        total += used;
        if (used == 0 || is_last)
            return used == 0 ? 0 : total;
    }
}

static const char *end_of_word(const char *word, const char *end)
{
    size_t size = (size_t)(end - word);
    if (starts_with(word, size, "port=") || starts_with(word, size, "value="))
        return end;
    if (starts_with(word, size, "service=")) {
        const char *port = memmem(word, size, " port=", strlen(" port="));
        return port != NULL ? port : end;
    }
    const char *space = memchr(word, ' ', (size_t)(end - word));
    return space != NULL ? space : end;
}

void pmi_parse_line(const char *line, size_t size, struct bytes *fields)
{
    const char *end = line + size - 1;
    while (line < end) {
        const char *stop = end_of_word(line, end);
        fields_add(fields, "%.*s", (int)(stop - line), line);
        line = stop + 1;
    }
}

void pmi_parse_answer(const char *line, size_t size, struct bytes *fields)
{
    for (const char *end = line + size; line < end; line++) {
        bool ends_word = *line == ' ' || *line == '\n';
        line += *line == '\\' && line + 1 < end;
        bytes_append(fields, ends_word ? "" : line, 1);
    }
}

static size_t shortest_period(const unsigned *nodes, size_t count)
{
    size_t period = 1;
    while (period < count && memcmp(nodes, nodes + period, (count - period) * sizeof *nodes) != 0)
        period++;
    return period;
}

static size_t run_length(const unsigned *nodes, size_t at, size_t count)
{
    size_t end = at;
    while (end < count && nodes[end] == nodes[at])
        end++;
    return end - at;
}

/* Each block is (first node, nodes, ranks on each), and MPICH repeats the list as needed. */
bool pmi_format_mapping(const unsigned *nodes, size_t count, char *text)
{
    /* Older releases read an answer into a line of PMI_VALUE_MAX bytes, other words included. */
    const size_t size = PMI_VALUE_MAX - 64;
    count = shortest_period(nodes, count);
    text_copy(text, size, "(vector");
    for (size_t at = 0; at < count;) {
        unsigned first = nodes[at], width = 0;
        size_t each = run_length(nodes, at, count);
        for (; at < count && nodes[at] == first + width && run_length(nodes, at, count) == each;
             at += each)
            width++;
        text_append(text, size, ",(%u,%u,%zu)", first, width, each);
    }
    text_append(text, size, ")");
    return strlen(text) < size - 1;
}

/* 32-bit FNV-1a. */
uint32_t pmi_world_id(const char *name)
{
    uint32_t hash = 2166136261U;
    for (; *name != '\0'; name++)
        hash = (hash ^ (unsigned char)*name) * 16777619U;
    return hash;
}
