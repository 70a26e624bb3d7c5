/* Tables of whole numbers, stored as one JSON string each. */
#include "io/model/table.h"

#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_BYTES_MAX = 21, /* with its sign and a space */
};

/* snprintf() would be half of what listing a call costs the program. */
static void add_number(struct io_table *table, int64_t number)
{
    char digits[NUMBER_BYTES_MAX];
    char *first = digits + sizeof digits;
    *--first = ' ';
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (number < 0)
        *--first = '-';
    size_t length = (size_t)(digits + sizeof digits - first);
    memcpy(table->text + table->size, first, length);
    table->size += length;
}

void io_table_add(struct io_table *table, const int64_t *row, size_t columns)
{
    size_t needed = table->size + columns * NUMBER_BYTES_MAX;
    if (needed > table->capacity) {
        char *larger = realloc(table->text, 2 * needed);
        if (larger == NULL)
            return;
        table->text = larger;
        table->capacity = 2 * needed;
    }
    for (size_t i = 0; i < columns; i++)
        add_number(table, row[i]);
}

json_t *io_table_finish(struct io_table *table)
{
    json_t *stored = json_stringn_nocheck(table->size > 0 ? table->text : "", table->size);
    free(table->text);
    *table = (struct io_table){ 0 };
    return stored;
}

static bool is_time(const char *name, size_t length)
{
    static const char unit[] = "seconds";
    return length >= strlen(unit) && memcmp(name + length - strlen(unit), unit, strlen(unit)) == 0;
}

/* The row at *text, which is moved past it, or NULL. */
static json_t *read_row(const char **text, const char *columns)
{
    json_t *row = json_object();
    while (*columns != '\0') {
        size_t length = strcspn(columns, " ");
        char *end;
        long long number = strtoll(*text, &end, 10);
        if (end == *text) {
            json_decref(row);
            return NULL;
        }
        json_object_setn_new(row, columns, length,
                             is_time(columns, length) ? json_real((double)number / 1e6)
                                                      : json_integer(number));
        *text = end;
        columns += length + (columns[length] == ' ');
    }
    return row;
}

json_t *io_table_read(const json_t *stored, const char *columns)
{
    json_t *rows = json_array();
    const char *text = json_string_value(stored);
    for (json_t *row; text != NULL && (row = read_row(&text, columns)) != NULL;)
        json_array_append_new(rows, row);
    return rows;
}
