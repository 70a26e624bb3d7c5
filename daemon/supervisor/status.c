/* The node's state, in words and in JSON. */
#include "daemon/supervisor/status.h"

#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/date.h"

/* Then the ring works without this absent node, and a forced eviction here would split it. */
static bool sees_quorum_from_outside(const struct supervisor *supervisor)
{
    const struct view *view = supervisor_view(supervisor);
    unsigned count = 0;
    for (unsigned i = 0; i < view->member_count; i++)
        count += peers_in_touch(&supervisor->peers, view->nodes[i].id);
    return supervisor->core.membership.position < 0 &&
           view_quorum(view, count, peers_in_touch(&supervisor->peers, view->nodes[0].id));
}

/* The members that this node waits for, as far as it knows them. Returns how many. */
static unsigned awaited(const struct supervisor *supervisor,
                        const struct node_record *nodes[MISSING_MAX])
{
    const struct membership *membership = &supervisor->core.membership;
    const struct view *view = supervisor_view(supervisor);
    unsigned count = 0;
    if (!view || membership_quorate(&supervisor->core.membership) ||
        sees_quorum_from_outside(supervisor))
        return 0;
    for (unsigned i = 0; i < membership->missing.count; i++) {
        nodes[count] = view_find_rank(view, membership->missing.ranks[i]);
        /* The list may be that of a proposer which did not hear this node. */
        count += nodes[count] && nodes[count]->id != supervisor_self(supervisor)->id;
    }
    bool unknown = count == 0;
    for (unsigned i = 0; unknown && i < view->member_count; i++) {
        if (view->nodes[i].id != supervisor_self(supervisor)->id && count < MISSING_MAX)
            nodes[count++] = &view->nodes[i];
    }
    return count;
}

static void append_awaited(const struct supervisor *supervisor, struct error *sentence)
{
    const struct node_record *nodes[MISSING_MAX];
    unsigned count = awaited(supervisor, nodes);
    for (unsigned i = 0; i < count; i++)
        error_append(sentence, "%s%s (%s)", i == 0 ? ": waiting for " : ", ", nodes[i]->name,
                     nodes[i]->address);
    if (supervisor->peers.rebuffed_by != 0) {
        error_append(sentence, ". %s", supervisor->peers.rebuff.text);
        return;
    }
    if (supervisor->core.membership.position < 0 &&
        supervisor->port_checks.latest_failure.text[0] != '\0')
        error_append(sentence, ". %s", supervisor->port_checks.latest_failure.text);
    if (count > 0)
        error_append(sentence,
                     ". Start %s or mend the network; for a machine that is gone for good, run "
                     "\"ringctl evict %s --force\", which makes two rings if the others still run",
                     count == 1 ? "it" : "them", nodes[0]->name);
}

void status_sentence(const struct supervisor *supervisor, struct error *sentence)
{
    const struct view *view = supervisor_view(supervisor);
    if (supervisor->core.departure.step != DEPARTURE_NONE) {
        error_set(sentence, "%s",
                  supervisor->core.departure.wish == WISH_LEAVE ? "leaving" : "stopping");
    } else if (!view && supervisor->join.waiting.text[0] != '\0') {
        error_set(sentence, "joining: %s", supervisor->join.waiting.text);
    } else if (!view || !supervisor->core.membership.started) {
        error_set(sentence, "starting");
    } else if (membership_quorate(&supervisor->core.membership)) {
        error_set(sentence, "rank %d in a ring of %u%s", supervisor_self(supervisor)->rank,
                  view->member_count,
                  membership_working(&supervisor->core.membership) ? "" : ", which is changing");
    } else {
        error_set(sentence, supervisor->core.membership.position >= 0
                                ? "without a quorum"
                                : "out of the ring, and returning");
        append_awaited(supervisor, sentence);
    }
}

static const char *state_name(const struct supervisor *supervisor)
{
    if (supervisor->core.departure.step != DEPARTURE_NONE)
        return "leaving";
    if (membership_quorate(&supervisor->core.membership))
        return membership_working(&supervisor->core.membership) ? "working" : "changing";
    if (membership_phase(&supervisor->core.membership) == PHASE_JOINING)
        return "joining";
    return supervisor->core.membership.position >= 0 ? "no quorum" : "returning";
}

static void add_nodes(const struct supervisor *supervisor, json_t *status)
{
    const struct view *view = supervisor_view(supervisor);
    json_t *members = json_array();
    json_t *absent = json_array();
    json_t *missing = json_array();
    for (unsigned i = 0; view && i < view->count; i++) {
        const struct node_record *record = &view->nodes[i];
        json_t *item = json_pack("{s:i, s:s, s:s, s:s, s:i}", "rank", record->rank, "name",
                                 record->name, "address", record->address, "version",
                                 record->version, "protocol", record->speaks.newest);
        if (i >= view->member_count) {
            json_object_set_new(item, "last_seen", date_to_json(record->last_seen));
            json_object_set_new(item, "reason", json_string(standing_name(record->standing)));
        }
        json_array_append_new(i < view->member_count ? members : absent, item);
    }
    const struct node_record *nodes[MISSING_MAX];
    for (unsigned i = 0, count = awaited(supervisor, nodes); i < count; i++)
        json_array_append_new(missing, json_pack("{s:i, s:s, s:s}", "rank", nodes[i]->rank, "name",
                                                 nodes[i]->name, "address", nodes[i]->address));
    json_object_set_new(status, "members", members);
    json_object_set_new(status, "absent", absent);
    json_object_set_new(status, "waiting_for", missing);
}

static json_t *links_json(const struct supervisor *supervisor)
{
    const struct engine_shared *shared = supervisor->shared.engine.shared;
    json_t *links = json_array();
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        const struct link_plan *plan = &supervisor->core.links.plans[side];
        if (plan->up)
            json_array_append_new(
                links,
                json_pack("{s:i, s:s, s:I, s:I, s:I}", "peer", plan->peer.rank, "port",
                          link_setup_port(&supervisor->link_setup, plan->name), "opened_in_view",
                          plan->name.born, "bytes_sent", (json_int_t)shared->bytes_sent[side],
                          "bytes_received", (json_int_t)shared->bytes_received[side]));
    }
    return links;
}

static json_t *neighbour_json(const struct supervisor *supervisor, enum side side)
{
    if (supervisor->core.membership.position < 0)
        return json_null();
    return json_integer(
        view_neighbour(supervisor_view(supervisor), supervisor_self(supervisor)->rank, side)->rank);
}

json_t *status_json(struct supervisor *supervisor)
{
    const struct view *view = supervisor_view(supervisor);
    struct error sentence;
    status_sentence(supervisor, &sentence);
    json_t *status = must(json_pack(
        "{s:s, s:o, s:I, s:b, s:s, s:o?, s:o, s:o, s:i, s:i, s:s, s:s, s:s, s:s, s:I, s:I, s:i}",
        "name", supervisor_self(supervisor)->name, "rank",
        view ? json_integer(supervisor_self(supervisor)->rank) : json_null(), "view",
        view ? view->number : 0, "quorate", membership_quorate(&supervisor->core.membership),
        "state", state_name(supervisor), "detail", json_string(sentence.text), "left",
        neighbour_json(supervisor, SIDE_LEFT), "right", neighbour_json(supervisor, SIDE_RIGHT),
        "pid", (int)getpid(), "engine_pid", (int)supervisor->engine.pid, "version", RINGD_VERSION,
        "address", supervisor_self(supervisor)->address, "interface", supervisor->address.interface,
        "mpi_address", engine_is_ready(&supervisor->engine) ? supervisor->engine.address : "",
        "ring", view ? view->ring : 0, "engine_replacements", supervisor->core.engine.replacements,
        "clients", (int)supervisor->local.count));
    json_object_set_new(status, "protocol", view ? json_integer(view->protocol) : json_null());
    const struct membership *membership = &supervisor->core.membership;
    json_object_set_new(status, "view_saved",
                        json_boolean(view && membership->disk_serial >= membership->view_serial));
    add_nodes(supervisor, status);
    json_object_set_new(status, "warnings", health_json(&supervisor->health));
    json_object_set_new(status, "links", links_json(supervisor));
    json_object_set_new(status, "traffic", shared_memory_traffic_json(&supervisor->shared));
    json_object_set_new(status, "job_user",
                        json_string(supervisor->rights.enforced ? "submitter" : "daemon"));
    json_object_set_new(status, "key_file", json_string(supervisor->resolved.key_file));
    json_object_set_new(status, "changes", json_deep_copy(supervisor->changes));
    return status;
}
