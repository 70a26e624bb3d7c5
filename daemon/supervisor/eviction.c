/* Removing another node from the ring, on request. */
#include "daemon/supervisor/eviction.h"

#include "daemon/core/membership/membership.h"
#include "daemon/log.h"
#include "daemon/net/key.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

static void report(void *context, struct local_client *client)
{
    struct membership *membership = context;
    if (!view_find(membership->saved.view, client->note))
        local_reply(client, json_incref(client->draft));
    else if (!membership_quorate(membership))
        eviction_serve(membership, client); /* which now forces, or says how to */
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

void eviction_serve(void *context, struct local_client *client)
{
    struct membership *membership = context;
    const struct view *view = membership->saved.view;
    if (!view || !membership->started) {
        local_fail(client, "this node is not in a ring yet");
        return;
    }
    const char *text = client->request.node;
    const struct node_record *target = find_target(view, text);
    bool forced = !membership_quorate(membership);
    if (!target) {
        refuse_unknown(client, view, text);
    } else if (target->id == membership->self.id) {
        local_fail(client, "%s is this node; use \"ringctl leave\"", target->name);
    } else if (forced && !client->request.force) {
        local_fail(client,
                   "this node is not in a working ring, so nobody can agree to that. If %s is gone "
                   "for good, add --force; should it be running after all, there will be two rings",
                   target->name);
    } else {
        uint64_t id = target->id;
        client->note = id;
        json_decref(client->draft);
        client->draft = json_pack("{s:s, s:i, s:b}", "name", target->name, "rank", target->rank,
                                  "forced", forced);
        if (forced) {
            log_say(LOG_WARNING, "evicting %s by force; the rest are a new ring", target->name);
            membership_force(membership, clock_now_ms(), id, random_id());
            local_reply(client, json_incref(client->draft));
        } else if (membership_evict(membership, clock_now_ms(), id)) {
            local_defer(client, report, membership);
        } else {
            local_fail(client, "%d evictions are waiting already; try again", EVICTIONS_MAX);
        }
    }
}
