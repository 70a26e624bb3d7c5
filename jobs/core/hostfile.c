/* Hostfiles as MPICH and Open MPI write them. Whatever is not understood is refused by line. */
#include "jobs/core/hostfile.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/core/ranges.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define BLANKS " \t\f\v"
#define FORMS "write NAME, NAME:4 or NAME slots=4 max_slots=8, one host a line"

static const char byte_order_mark[] = "\xef\xbb\xbf";
static const char no_break_space[] = "\xc2\xa0";

static const struct {
    const char *key;
    bool is_limit;
} settings[] = {
    { "slots", false },    { "cpu", false },      { "count", false },
    { "max_slots", true }, { "max-slots", true },
};

static void blank_out(char *text, const char *what)
{
    for (char *at = strstr(text, what); at != NULL; at = strstr(at, what))
        memset(at, ' ', strlen(what));
}

/* Take the word at *cursor, up to one of `ends`, and skip the blanks after it. */
static bool take_word(const char **cursor, const char *ends, char *word, size_t size)
{
    size_t length = ranges_span(*cursor, ends);
    snprintf(word, size, "%.*s", (int)length, *cursor);
    *cursor += length;
    *cursor += strspn(*cursor, BLANKS);
    return length < size;
}

static bool take_mark(const char **cursor, char mark)
{
    if (**cursor != mark)
        return false;
    *cursor += 1 + strspn(*cursor + 1, BLANKS);
    return true;
}

static int take_count(const char **cursor, const char *what, unsigned *out, struct error *error)
{
    char word[32];
    uint64_t count;
    if (!take_word(cursor, BLANKS, word, sizeof word) ||
        !text_to_number(word, 1, HOSTFILE_SLOTS_MAX, &count))
        return error_set(error, "%s is \"%s\"; use a number of processes from 1 to %d", what, word,
                         HOSTFILE_SLOTS_MAX);
    if (*out != 0)
        return error_set(error, "%s is given twice; keep one", what);
    *out = (unsigned)count;
    return 0;
}

static bool starts_with_ipv6_address(const char *text)
{
    char word[INET6_ADDRSTRLEN];
    struct in6_addr address;
    return take_word(&text, BLANKS, word, sizeof word) && inet_pton(AF_INET6, word, &address) == 1;
}

static int take_name(const char **cursor, struct hostfile_host *host, struct error *error)
{
    const char *start = *cursor;
    bool bracketed = take_mark(cursor, '[');
    bool ipv6 = bracketed || starts_with_ipv6_address(*cursor);
    if (!take_word(cursor, ipv6 ? BLANKS "]" : BLANKS ":", host->name, sizeof host->name))
        return error_set(error, "a host's name has at most %d bytes", HOSTFILE_NAME_MAX);

    bool valid = host->name[0] != '\0' && (!bracketed || take_mark(cursor, ']'));
    for (const char *at = host->name; *at != '\0'; at++)
        valid = valid && (isalnum((unsigned char)*at) || strchr(".-_:", *at) != NULL ||
                          (strchr(host->name, '[') != NULL && strchr("[,]", *at) != NULL));
    return valid ? 0 : error_set(error, "\"%.80s\" does not start with a host; " FORMS, start);
}

static int take_setting(const char **cursor, struct hostfile_host *host, struct error *error)
{
    const char *start = *cursor;
    char key[16];
    if (take_word(cursor, BLANKS "=", key, sizeof key) && take_mark(cursor, '=')) {
        for (size_t i = 0; i < COUNT_OF(settings); i++) {
            if (strcasecmp(key, settings[i].key) != 0)
                continue;
            return settings[i].is_limit ? take_count(cursor, "max_slots", &host->max_slots, error)
                                        : take_count(cursor, "the count", &host->slots, error);
        }
    }
    return error_set(error, "cannot obey \"%.80s\"; " FORMS, start);
}

static int parse_host(const char *cursor, struct hostfile_host *host, struct error *error)
{
    if (take_name(&cursor, host, error) < 0)
        return -1;
    if (take_mark(&cursor, ':') && take_count(&cursor, "the count", &host->slots, error) < 0)
        return -1;
    while (*cursor != '\0') {
        if (take_setting(&cursor, host, error) < 0)
            return -1;
    }
    /* As in Open MPI, a limit alone is also the count. */
    if (host->slots == 0)
        host->slots = MAX(host->max_slots, 1);
    if (host->max_slots != 0 && host->slots > host->max_slots)
        return error_set(error, "%u slots are more than max_slots=%u; change one of them",
                         host->slots, host->max_slots);
    return 0;
}

struct entry {
    struct hostfile *file;
    struct hostfile_host host;
};

static int add_name(void *context, const char *name, struct error *error)
{
    const struct entry *entry = context;
    struct hostfile *file = entry->file;
    if (file->count == HOSTFILE_HOSTS_MAX)
        return error_set(error, "it names more than %d hosts", HOSTFILE_HOSTS_MAX);
    if ((file->count & (file->count + 1)) == 0) { /* one short of a power of two: full */
        void *grown = reallocarray(file->hosts, 2 * file->count + 1, sizeof entry->host);
        if (grown == NULL)
            return error_set(error, "out of memory");
        file->hosts = grown;
    }
    struct hostfile_host *host = &file->hosts[file->count++];
    *host = entry->host;
    return text_copy(host->name, sizeof host->name, name)
               ? 0
               : error_set(error, "a host's name has at most %d bytes", HOSTFILE_NAME_MAX);
}

static int add_host(struct hostfile *file, char *text, unsigned line, struct error *error)
{
    text[strcspn(text, "#")] = '\0';
    text += strspn(text, BLANKS);
    struct entry entry = { file, { .line = line } };
    if (*text != '\0' && (parse_host(text, &entry.host, error) < 0 ||
                          ranges_expand(entry.host.name, add_name, &entry, error) < 0))
        return hostfile_blame(file, line, error);
    return 0;
}

static int add_hosts(struct hostfile *file, char *text, bool is_list, struct error *error)
{
    /* Files that were joined with cat have a byte order mark on later lines too. */
    blank_out(text, byte_order_mark);
    blank_out(text, no_break_space);
    for (unsigned line = 1; *text != '\0'; line++) {
        char *end = text + (is_list ? ranges_span(text, ",") : strcspn(text, "\r\n"));
        char *next = *end == '\0' ? end : end + (end[0] == '\r' && end[1] == '\n' ? 2 : 1);
        *end = '\0';
        if (add_host(file, text, is_list ? 0 : line, error) < 0)
            return -1;
        text = next;
    }
    return file->count > 0 ? 0 : error_set(error, "%s: it names no hosts; " FORMS, file->origin);
}

static int parse(const char *origin, const char *text, size_t size, bool is_list,
                 struct hostfile *out, struct error *error)
{
    *out = (struct hostfile){ 0 };
    if (size > HOSTFILE_SIZE_MAX)
        return error_set(error, "%s: it is larger than a hostfile's limit of %d bytes", origin,
                         HOSTFILE_SIZE_MAX);
    if (memchr(text, '\0', size) != NULL)
        return error_set(error, "%s:1: it is UTF-16 or binary; save it as UTF-8 text", origin);

    out->origin = strdup(origin);
    char *copy = strndup(text, size);
    int result = copy != NULL && out->origin != NULL ? add_hosts(out, copy, is_list, error)
                                                     : error_set(error, "out of memory");
    free(copy);
    if (result < 0)
        hostfile_clear(out);
    return result;
}

int hostfile_parse(const char *origin, const char *text, size_t size, struct hostfile *out,
                   struct error *error)
{
    return parse(origin, text, size, false, out, error);
}

int hostfile_parse_list(const char *origin, const char *list, struct hostfile *out,
                        struct error *error)
{
    return parse(origin, list, strlen(list), true, out, error);
}

int hostfile_blame(const struct hostfile *file, unsigned line, struct error *error)
{
    return line > 0 ? error_wrap(error, "%s:%u", file->origin, line)
                    : error_wrap(error, "%s", file->origin);
}

void hostfile_clear(struct hostfile *file)
{
    free(file->origin);
    free(file->hosts);
    *file = (struct hostfile){ 0 };
}
