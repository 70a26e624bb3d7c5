/* ringctl status */
#include <string.h>

#include "ctl/commands.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    DRAWING_WIDTH = 76,
};

static void repeat(char character, int count)
{
    for (int i = 0; i < count; i++)
        putchar(character);
}

/* The members in rows, the last joined back to the first, with this node in brackets. */
static void draw_ring(const json_t *status)
{
    const json_t *members = json_object_get(status, "members");
    int column = printf("\n  +-") - 1;
    size_t i;
    const json_t *member;
    json_array_foreach (members, i, member) {
        bool own = number_at(member, "rank") == number_at(status, "rank");
        char label[96];
        int length = snprintf(label, sizeof label, own ? "> [%lld %s] -" : "> %lld %s -",
                              number_at(member, "rank"), text_at(member, "name"));
        if (i > 0 && column + length > DRAWING_WIDTH)
            column = printf("\n  | ") - 1;
        column += printf("%s", label);
    }
    printf("+\n  +");
    repeat('-', column - 3);
    puts("+");
}

static int widest(const json_t *status, const char *field, int width)
{
    static const char *const lists[] = { "members", "absent" };
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        size_t i;
        const json_t *node;
        json_array_foreach (json_object_get(status, lists[list]), i, node)
            width = MAX(width, (int)strlen(text_at(node, field)));
    }
    return width;
}

static const json_t *find_by(const json_t *list, const char *field, long long value)
{
    size_t i;
    const json_t *item;
    json_array_foreach (list, i, item) {
        if (number_at(item, field) == value)
            return item;
    }
    return NULL;
}

static void print_role(const json_t *status, const json_t *node)
{
    long long rank = number_at(node, "rank");
    const json_t *link = find_by(json_object_get(status, "links"), "peer", rank);
    bool left = rank == number_at(status, "left");
    bool right = rank == number_at(status, "right");
    if (rank == number_at(status, "rank"))
        printf("this node");
    else if (json_object_get(node, "reason"))
        printf("absent: %s at %s", text_at(node, "reason"), text_at(node, "last_seen"));
    else if (find_by(json_object_get(status, "waiting_for"), "rank", rank))
        printf("%sawaited%s", ctl_colour(CTL_RED), ctl_colour(CTL_PLAIN));
    else if (link)
        printf("%s, linked since view %lld",
               left && right ? "left and right"
               : left        ? "left"
                             : "right",
               number_at(link, "opened_in_view"));
    else
        printf("member");
}

static void print_nodes(const json_t *status)
{
    int name_width = widest(status, "name", 4);
    int address_width = widest(status, "address", 7);
    printf("\n%sRANK  %-*s  %-*s  VERSION  ROLE%s\n", ctl_colour(CTL_BOLD), name_width, "NAME",
           address_width, "ADDRESS", ctl_colour(CTL_PLAIN));
    json_t *nodes = json_copy(json_object_get(status, "members"));
    json_array_extend(nodes, json_object_get(status, "absent"));
    size_t i;
    const json_t *node;
    json_array_foreach (nodes, i, node) {
        printf("%4lld  %-*s  %-*s  %-7s  ", number_at(node, "rank"), name_width,
               text_at(node, "name"), address_width, text_at(node, "address"),
               text_at(node, "version"));
        print_role(status, node);
        putchar('\n');
    }
    json_decref(nodes);
}

static void print_traffic(const json_t *status)
{
    putchar('\n');
    const char *type;
    json_t *counts;
    json_object_foreach (json_object_get(status, "traffic"), type, counts)
        printf("type %s: %lld sent, %lld delivered (%.1f MiB)\n", type, number_at(counts, "sent"),
               number_at(counts, "delivered"), (double)number_at(counts, "delivered_bytes") / MIB);
}

static void print_warnings(const json_t *status)
{
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(status, "warnings"), i, warning) {
        const char *text = text_at(warning, "text");
        printf("  %s%s%s: ", ctl_colour(CTL_YELLOW), text_at(warning, "node"),
               ctl_colour(CTL_PLAIN));
        text_print_safe(stdout, text, strlen(text));
        putchar('\n');
    }
}

static int run(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    json_t *status = ctl_ask(REQUEST(REQUEST_STATUS));
    if (!status)
        return CTL_FAILED;
    if (json) {
        ctl_print_json(status);
    } else {
        ctl_print_health(stdout, status);
        print_warnings(status);
        if (json_is_true(json_object_get(status, "quorate")))
            draw_ring(status);
        if (number_at(status, "view") > 0) {
            print_nodes(status);
            print_traffic(status);
        }
    }
    json_decref(status);
    return CTL_DONE;
}

const struct ctl_command ctl_status = {
    .name = "status",
    .summary = "Show the ring's health, members, links and traffic",
    .usage = "[--json]",
    .help = "Show whether this node is in a working ring, and if not, whom it waits for. Then the\n"
            "members in ring order, the absent nodes, and the traffic since the daemon started.\n"
            "\n"
            "Examples:\n"
            "  ringctl status\n"
            "  ringctl status --json | jq -r '.members[].name'\n",
    .run = run,
};
