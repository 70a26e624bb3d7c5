/* Host names with ranges in them. */
#include "jobs/core/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

enum {
    DIGITS_MAX = 9,
    BRACKETS_MAX = 8,
};

struct expansion {
    const char *pattern;
    ranges_visit *visit;
    void *context;
    struct error *error;
    unsigned names;
};

size_t ranges_span(const char *text, const char *ends)
{
    const char *at = text;
    for (; *at != '\0' && strchr(ends, *at) == NULL; at++) {
        size_t inside = *at == '[' ? strcspn(at, "]\r\n") : 0;
        if (at[inside] == ']')
            at += inside;
    }
    return (size_t)(at - text);
}

/* Returns its width, or 0 if there is none. */
static int take_number(const char **cursor, unsigned long *number)
{
    size_t width = strspn(*cursor, "0123456789");
    if (width > DIGITS_MAX)
        return 0;
    *number = strtoul(*cursor, NULL, 10);
    *cursor += width;
    return (int)width;
}

static int malformed(const struct expansion *expansion)
{
    return error_set(expansion->error,
                     "\"%.80s\" has a bad range; write it as in node[01-04,07], with the lower "
                     "number first",
                     expansion->pattern);
}

/* `start` is the name so far, and `rest` what is left of the pattern. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each pair of brackets */
static int expand(struct expansion *expansion, const char *start, const char *rest, unsigned depth)
{
    char name[2 * RANGES_NAME_MAX] = "";
    int plain = (int)strcspn(rest, "[]");
    if (rest[plain] == '\0') {
        text_append(name, sizeof name, "%s%s", start, rest);
        if (++expansion->names > RANGES_NAMES_MAX)
            return error_set(expansion->error, "\"%.80s\" stands for more than %d hosts",
                             expansion->pattern, RANGES_NAMES_MAX);
        return expansion->visit(expansion->context, name, expansion->error);
    }
    const char *end = strchr(rest + plain, ']');
    if (rest[plain] == ']' || end == NULL || depth == BRACKETS_MAX)
        return malformed(expansion);
    for (const char *at = rest + plain; at != end;) {
        unsigned long first = 0;
        at++;
        int width = take_number(&at, &first);
        unsigned long last = first;
        if (*at == '-' && (at++, take_number(&at, &last) == 0))
            return malformed(expansion);
        if (width == 0 || last < first || (*at != ',' && at != end))
            return malformed(expansion);
        for (unsigned long number = first; number <= last; number++) {
            name[0] = '\0';
            text_append(name, sizeof name, "%s%.*s%0*lu", start, plain, rest, width, number);
            if (expand(expansion, name, end + 1, depth + 1) < 0)
                return -1;
        }
    }
    return 0;
}

int ranges_expand(const char *pattern, ranges_visit *visit, void *context, struct error *error)
{
    if (strlen(pattern) > RANGES_NAME_MAX)
        return error_set(error, "a host's name has at most %d bytes", RANGES_NAME_MAX);
    return expand(&(struct expansion){ pattern, visit, context, error, 0 }, "", pattern, 0);
}
