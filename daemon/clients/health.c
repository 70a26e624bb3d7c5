/* Every member's warnings. */
#include "daemon/clients/health.h"

#include "daemon/log.h"
#include "daemon/warnings.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"

#define CHANNEL "ringd.health"
#define MESSAGE_MAX (64 * KIB)

enum {
    QUIET_MS = 1000, /* between two broadcasts, however often the list changes */
};

struct rank_key {
    char text[16];
};

static struct rank_key rank_key(int32_t rank)
{
    struct rank_key key;
    snprintf(key.text, sizeof key.text, "%d", rank);
    return key;
}

static bool has_same(const json_t *warnings, const json_t *warning, const char *field)
{
    size_t i;
    const json_t *other;
    json_array_foreach (warnings, i, other) {
        if (strcmp(text_at(other, field), text_at(warning, field)) == 0)
            return true;
    }
    return false;
}

static void log_changes(const json_t *before, const json_t *now)
{
    size_t i;
    const json_t *warning;
    json_array_foreach (now, i, warning) {
        if (!has_same(before, warning, "text"))
            log_sparingly(LOG_WARNING, "%s", text_at(warning, "text"));
    }
    json_array_foreach (before, i, warning) {
        if (!has_same(now, warning, "kind"))
            log_sparingly(LOG_NOTICE, "the warning %s is over", text_at(warning, "kind"));
    }
}

void health_update(struct health *health, json_t *warnings)
{
    if (json_array_size(warnings) + json_array_size(health->own) > 0 &&
        !json_equal(warnings, health->own)) {
        log_changes(health->own, warnings);
        health->unsent = health->has_warned = true;
    }
    json_decref(health->own);
    health->own = warnings;
    if (!health->unsent || clock_now_ms() < health->quiet_until_ms)
        return;
    char *text = must(json_dumps(warnings, JSON_COMPACT));
    health->unsent = !own_client_post(health->own_client, RING_ALL, CHANNEL, text, strlen(text));
    health->quiet_until_ms = clock_now_ms() + QUIET_MS;
    free(text);
}

void health_hear(struct health *health, const struct ring_event *event)
{
    if (event->kind == RING_EVENT_GAP)
        json_object_clear(health->others);
    if (event->kind == RING_EVENT_VIEW)
        health->unsent |= health->has_warned;
    if (event->kind != RING_EVENT_MESSAGE || event->size > MESSAGE_MAX ||
        strcmp(event->channel, CHANNEL) != 0)
        return;
    const struct node_record *sender = view_find_rank(health->membership->saved.view, event->from);
    json_t *warnings = json_loadb(event->data, event->size, 0, NULL);
    if (!health->others)
        health->others = must(json_object());
    if (sender && json_array_size(warnings) > 0 && json_array_size(warnings) <= WARNINGS_MAX)
        json_object_set_new(health->others, rank_key(event->from).text,
                            json_pack("{s:I, s:O}", "since", sender->since, "warnings", warnings));
    else
        json_object_del(health->others, rank_key(event->from).text);
    json_decref(warnings);
}

static void add_of_node(json_t *all, const struct node_record *node, const json_t *warnings)
{
    size_t i;
    json_t *warning;
    json_array_foreach (warnings, i, warning) {
        json_t *item =
            json_pack("{s:o, s:s}", "rank",
                      node->rank >= 0 ? json_integer(node->rank) : json_null(), "node", node->name);
        json_object_update_missing(item, warning);
        json_array_append_new(all, item);
    }
}

/* An absent node cannot speak for itself. */
static void add_of_absent(json_t *all, const struct node_record *node)
{
    json_t *warnings = must(json_array());
    warnings_add(warnings, WARNING_FAILING_ENGINE,
                 "it stepped out because its engine kept failing; see its log");
    add_of_node(all, node, warnings);
    json_decref(warnings);
}

json_t *health_json(const struct health *health)
{
    const struct membership *membership = health->membership;
    const struct view *view = membership->saved.view;
    json_t *all = must(json_array());
    add_of_node(all, &membership->self, health->own);
    for (unsigned i = 0; membership_quorate(membership) && i < view->member_count; i++) {
        const struct node_record *node = &view->nodes[i];
        const json_t *said = json_object_get(health->others, rank_key(node->rank).text);
        if (node->id != membership->self.id && unsigned_at(said, "since") == node->since)
            add_of_node(all, node, json_object_get(said, "warnings"));
    }
    for (unsigned i = 0; membership_quorate(membership) && i < view->count; i++) {
        if (view->nodes[i].standing == STANDING_UNLINKED && view->nodes[i].engine_failed)
            add_of_absent(all, &view->nodes[i]);
    }
    return all;
}

void health_close(struct health *health)
{
    json_decref(health->own);
    json_decref(health->others);
}
