/* What ringctl's commands share. Each command is one file and one row of the table in main.c. */
#ifndef CTL_CTL_H
#define CTL_CTL_H

#include <jansson.h>
#include <stdbool.h>

#include "ctl/options.h"
#include "lib/ring/request.h"

enum {
    CTL_REQUEST_TIMEOUT_MS = 10000,
};

/* An option's value as a number, a size (512M, 1.5G), a duration (seconds, or 90s, 10m, 2h, 1d),
 * or a key or name of the registry. A bad one exits with CTL_USAGE. */
uint64_t ctl_number(const char *option, const char *text, uint64_t min, uint64_t max);
uint64_t ctl_size(const char *option, const char *text, uint64_t min);
int ctl_timeout_ms(const char *option, const char *text);
struct ring_bytes ctl_key(const char *what, const char *text);

/* Parse the arguments of a command that takes only --json, and return whether that was given. */
bool ctl_only_json_option(int argc, char **argv);

/* Connect to the daemon. Returns NULL after reporting why not. */
struct ring_client *ctl_connect(void);

/* Connect, make one request and disconnect. Returns the answer, or
 * NULL after reporting why there is none. */
json_t *ctl_ask(const struct request *request);
json_t *ctl_ask_within(const struct request *request, int timeout_ms);

/* The member that a NODE argument, a rank or a name in any letter case, stands for. Returns NULL
 * after reporting it with the members that there are. */
const struct ring_member *ctl_find_member(const struct ring_members *members, const char *node);

/* Print words of our own, and then a text that is not, safe for a terminal. */
void ctl_print_safe(const char *before, const char *text);

/* Print a value as one line of JSON. */
void ctl_print_json(const json_t *value);

/* Set a field to any bytes: as text if they are UTF-8, or else as FIELD_base64. */
void ctl_set_bytes(json_t *object, const char *field, const void *data, size_t size);

/* An escape sequence if standard output is a terminal and NO_COLOR is unset, or else "". */
enum ctl_colour {
    CTL_PLAIN,
    CTL_BOLD,
    CTL_GREEN,
    CTL_YELLOW,
    CTL_RED,
};
const char *ctl_colour(enum ctl_colour colour);

/* Print the line that says how a node is, from its status. */
void ctl_print_health(FILE *out, const json_t *status);

/* The caller's name, or "". */
const char *ctl_user(void);

#endif
