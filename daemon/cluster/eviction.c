/* Removing another node from the ring, on request. */
#include "daemon/cluster/eviction.h"

#include "daemon/supervisor/node.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

static void report(struct node *node, struct local_client *client, json_t *request)
{
    json_t *answer = json_object_get(request, "answer");
    if (!view_find(node_view(node), unsigned_at(request, "target")))
        local_reply(client, json_incref(answer));
    else if (!node_quorate(node))
        eviction_request(node, client, request); /* which now forces, or says how to */
}

static const struct node_record *find_target(const struct view *view, const char *text)
{
    uint64_t rank;
    return text_to_number(text, 0, INT32_MAX, &rank) ? view_find_rank(view, (int32_t)rank)
                                                     : view_find_name(view, text);
}

static void refuse_unknown(struct local_client *client, const struct view *view, const char *text)
{
    char known[512] = "";
    for (unsigned i = 0; i < view->count; i++)
        text_append(known, sizeof known, "%s%s", i > 0 ? ", " : "", view->nodes[i].name);
    local_fail(client, "the ring has no node %s; it has %s", text, known);
}

void eviction_request(struct node *node, struct local_client *client, json_t *request)
{
    const struct view *view = node_view(node);
    if (!view || !node->started) {
        local_fail(client, "this node is not in a ring yet");
        return;
    }
    const char *text = text_at(request, "node");
    const struct node_record *target = find_target(view, text);
    bool forced = !node_quorate(node);
    if (!target) {
        refuse_unknown(client, view, text);
    } else if (target->id == node->self.id) {
        local_fail(client, "%s is this node; use \"ringctl leave\"", target->name);
    } else if (forced && !json_is_true(json_object_get(request, "force"))) {
        local_fail(client,
                   "this node is not in a working ring, so nobody can agree to that. If %s is gone "
                   "for good, add --force; should it be running after all, there will be two rings",
                   target->name);
    } else {
        uint64_t id = target->id;
        json_object_set_new(request, "target", json_integer((json_int_t)id));
        json_object_set_new(request, "answer",
                            json_pack("{s:s, s:i, s:b}", "name", target->name, "rank", target->rank,
                                      "forced", forced));
        if (forced) {
            log_say(LOG_WARNING, "evicting %s by force; the rest are a new ring", target->name);
            membership_force(&node->membership, clock_now_ms(), id, random_id());
            local_reply(client, json_incref(json_object_get(request, "answer")));
        } else if (membership_evict(&node->membership, clock_now_ms(), id)) {
            local_defer(client, request, report);
        } else {
            local_fail(client, "%d evictions are waiting already; try again", PENDING_MAX);
        }
    }
}
