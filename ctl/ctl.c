/* What several of ringctl's commands need: values of options, the daemon, and output. */
#include "ctl/ctl.h"

#include <math.h>
#include <pwd.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

enum {
    TIMEOUT_MAX_S = 2000000,
};

uint64_t ctl_number(const char *option, const char *text, uint64_t min, uint64_t max)
{
    uint64_t value;
    if (!text_to_number(text, min, max, &value))
        exit(ctl_usage("%s is \"%s\"; use a whole number from %ju to %ju", option, text,
                       (uintmax_t)min, (uintmax_t)max));
    return value;
}

uint64_t ctl_size(const char *option, const char *text, uint64_t min)
{
    uint64_t bytes;
    if (!text_to_size(text, min, &bytes))
        exit(ctl_usage("%s is \"%s\"; use a size from %s to 1024T, with a unit as in 512M and 1.5G",
                       option, text, text_from_size(min).text));
    return bytes;
}

static double seconds_in(const char *unit)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = { { "", 1 }, { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(unit, units[i].name) == 0)
            return units[i].seconds;
    }
    return NAN;
}

int ctl_timeout_ms(const char *option, const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    seconds *= seconds_in(end);
    if (end == text || isnan(seconds) || seconds < 0 || seconds > TIMEOUT_MAX_S)
        exit(ctl_usage("%s is \"%s\"; use a number of seconds from 0 to %d, or a unit as in 90s, "
                       "10m and 2h",
                       option, text, TIMEOUT_MAX_S));
    return (int)(seconds * 1000);
}

struct ring_bytes ctl_key(const char *what, const char *text)
{
    struct ring_bytes key = ring_text(text);
    if (key.size == 0 || key.size > RING_KEY_MAX)
        exit(ctl_usage("%s has %zu bytes; use 1 to %d", what, key.size, RING_KEY_MAX));
    return key;
}

bool ctl_only_json_option(int argc, char **argv)
{
    static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
    bool json = false;
    while (ctl_option(argc, argv, "", options) != -1)
        json = true;
    if (optind < argc)
        exit(ctl_usage("unexpected argument \"%s\"", argv[optind]));
    return json;
}

struct ring_client *ctl_connect(void)
{
    struct ring_client *client;
    if (ring_connect(ctl_socket(), &client) != 0)
        ctl_fail("%s", ring_error_text());
    return client;
}

json_t *ctl_ask_within(const struct request *request, int timeout_ms)
{
    struct ring_client *client = ctl_connect();
    json_t *answer = NULL;
    if (client && ring_request(client, request, timeout_ms, &answer) != 0)
        ctl_fail("%s", ring_error_text());
    ring_close(client);
    return answer;
}

json_t *ctl_ask(const struct request *request)
{
    return ctl_ask_within(request, CTL_REQUEST_TIMEOUT_MS);
}

const struct ring_member *ctl_find_member(const struct ring_members *members, const char *node)
{
    uint64_t rank;
    bool is_rank = text_to_number(node, 0, INT32_MAX, &rank);
    char known[1024] = "";
    for (size_t i = 0; i < members->count; i++) {
        const struct ring_member *member = &members->members[i];
        if (is_rank ? member->rank == (int)rank : strcasecmp(member->name, node) == 0)
            return member;
        text_append(known, sizeof known, "%s%s (%d)", i > 0 ? ", " : "", member->name,
                    member->rank);
    }
    ctl_fail("%s is not in the ring; its members are %s", node,
             members->count > 0 ? known : "not known yet");
    return NULL;
}

void ctl_print_safe(const char *before, const char *text)
{
    fputs(before, stdout);
    text_print_safe(stdout, text, strlen(text));
}

void ctl_print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    putchar('\n');
}

void ctl_set_bytes(json_t *object, const char *field, const void *data, size_t size)
{
    json_t *text = json_stringn(data, size);
    if (text) {
        json_object_set_new(object, field, text);
        return;
    }
    size_t room = sodium_base64_encoded_len(size, sodium_base64_VARIANT_ORIGINAL);
    char *encoded = must(malloc(room)), name[32] = "";
    sodium_bin2base64(encoded, room, data, size, sodium_base64_VARIANT_ORIGINAL);
    text_append(name, sizeof name, "%s_base64", field);
    json_object_set_new(object, name, json_string_nocheck(encoded));
    free(encoded);
}

const char *ctl_colour(enum ctl_colour colour)
{
    static const char *const sequences[] = {
        [CTL_PLAIN] = "\033[0m",   [CTL_BOLD] = "\033[1m", [CTL_GREEN] = "\033[32m",
        [CTL_YELLOW] = "\033[33m", [CTL_RED] = "\033[31m",
    };
    return isatty(STDOUT_FILENO) && !getenv("NO_COLOR") ? sequences[colour] : "";
}

void ctl_print_health(FILE *out, const json_t *status)
{
    const char *state = text_at(status, "state");
    bool working = strcmp(state, "working") == 0;
    bool healthy = working && json_array_size(json_object_get(status, "warnings")) == 0;
    if (working)
        state = healthy ? "healthy" : "degraded";
    enum ctl_colour colour =
        json_is_true(json_object_get(status, "quorate")) ? CTL_YELLOW : CTL_RED;
    fprintf(out, "%s%s%s: %s is %s", ctl_colour(healthy ? CTL_GREEN : colour), state,
            ctl_colour(CTL_PLAIN), text_at(status, "name"), text_at(status, "detail"));
    if (working)
        fprintf(out, " (view %lld)", number_at(status, "view"));
    fputc('\n', out);
}

const char *ctl_user(void)
{
    const struct passwd *user = getpwuid(getuid());
    return user != NULL ? user->pw_name : "";
}
