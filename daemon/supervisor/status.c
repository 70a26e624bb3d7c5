/* The node's state, in words and in JSON. */
#include "daemon/supervisor/status.h"

#include <time.h>
#include <unistd.h>

#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

enum {
    CHANGES_KEPT = 20,
};

#define APPEND(error, ...) text_append((error)->text, sizeof(error)->text, __VA_ARGS__)

static json_t *time_json(int64_t seconds)
{
    char text[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){ seconds }, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return json_string(text);
}

/* Then the ring works without this absent node, and a forced eviction here would split it. */
static bool sees_quorum_from_outside(const struct node *node)
{
    const struct view *view = node_view(node);
    unsigned count = 0;
    for (unsigned i = 0; i < view->member_count; i++)
        count += peers_in_touch(node, view->nodes[i].id);
    return node->membership.position < 0 &&
           view_quorum(view, count, peers_in_touch(node, view->nodes[0].id));
}

/* The members that this node waits for, as far as it knows them. Returns how many. */
static unsigned awaited(const struct node *node, const struct node_record *nodes[MISSING_MAX])
{
    const struct membership *membership = &node->membership;
    const struct view *view = node_view(node);
    unsigned count = 0;
    if (!view || node_quorate(node) || sees_quorum_from_outside(node))
        return 0;
    for (unsigned i = 0; i < membership->missing.count; i++) {
        nodes[count] = view_find_rank(view, membership->missing.ranks[i]);
        count += nodes[count] != NULL;
    }
    for (unsigned i = 0; membership->missing.count == 0 && i < view->member_count; i++) {
        if (view->nodes[i].id != node->self.id && count < MISSING_MAX)
            nodes[count++] = &view->nodes[i];
    }
    return count;
}

static void append_awaited(const struct node *node, struct error *sentence)
{
    const struct node_record *nodes[MISSING_MAX];
    unsigned count = awaited(node, nodes);
    for (unsigned i = 0; i < count; i++)
        APPEND(sentence, "%s%s (%s)", i == 0 ? ": waiting for " : ", ", nodes[i]->name,
               nodes[i]->address);
    if (node->rebuffed_by != 0) {
        APPEND(sentence, ". %s", node->rebuff.text);
        return;
    }
    if (node->membership.position < 0 && node->trials.latest_failure.text[0] != '\0')
        APPEND(sentence, ". %s", node->trials.latest_failure.text);
    if (count > 0)
        APPEND(sentence,
               ". Start %s or mend the network; for a machine that is gone for good, run "
               "\"ringctl evict %s --force\"",
               count == 1 ? "it" : "them", nodes[0]->name);
}

void status_sentence(const struct node *node, struct error *sentence)
{
    const struct view *view = node_view(node);
    if (node->departure.step != DEPARTURE_NONE) {
        error_set(sentence, "%s", node->departure.wish == WISH_LEAVE ? "leaving" : "stopping");
    } else if (!view && node->join.waiting.text[0] != '\0') {
        error_set(sentence, "joining: %s", node->join.waiting.text);
    } else if (!view || !node->started) {
        error_set(sentence, "starting");
    } else if (node_quorate(node)) {
        error_set(
            sentence, "rank %d in a ring of %u%s", node->membership.self.rank, view->member_count,
            node_phase(node) == PHASE_WORKING && node->membership.formed ? ""
                                                                         : ", which is changing");
    } else {
        error_set(sentence, node->membership.position >= 0 ? "without a quorum"
                                                           : "out of the ring, and returning");
        append_awaited(node, sentence);
    }
}

static const char *state_name(const struct node *node)
{
    enum phase phase = node_phase(node);
    if (node->departure.step != DEPARTURE_NONE)
        return "leaving";
    if (node_quorate(node))
        return phase == PHASE_WORKING && node->membership.formed ? "working" : "changing";
    if (phase == PHASE_JOINING)
        return "joining";
    return node->membership.position >= 0 ? "no quorum" : "returning";
}

static void add_nodes(const struct node *node, json_t *status)
{
    const struct view *view = node_view(node);
    json_t *members = json_array();
    json_t *absent = json_array();
    json_t *missing = json_array();
    for (unsigned i = 0; view && i < view->count; i++) {
        const struct node_record *record = &view->nodes[i];
        json_t *item = json_pack("{s:i, s:s, s:s, s:s}", "rank", record->rank, "name", record->name,
                                 "address", record->address, "version", record->version);
        if (i >= view->member_count) {
            json_object_set_new(item, "last_seen", time_json(record->last_seen));
            json_object_set_new(item, "reason", json_string(standing_name(record->standing)));
        }
        json_array_append_new(i < view->member_count ? members : absent, item);
    }
    const struct node_record *nodes[MISSING_MAX];
    for (unsigned i = 0, count = awaited(node, nodes); i < count; i++)
        json_array_append_new(missing, json_pack("{s:i, s:s, s:s}", "rank", nodes[i]->rank, "name",
                                                 nodes[i]->name, "address", nodes[i]->address));
    json_object_set_new(status, "members", members);
    json_object_set_new(status, "absent", absent);
    json_object_set_new(status, "waiting_for", missing);
}

static json_t *links_json(const struct node *node)
{
    const struct engine_shared *board = node->memory.board;
    json_t *links = json_array();
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        const struct link_plan *plan = &node->links.plans[side];
        if (plan->up)
            json_array_append_new(
                links, json_pack("{s:i, s:s, s:I, s:I, s:I}", "peer", plan->peer.rank, "port",
                                 plan->port, "opened_in_view", plan->name.born, "bytes_sent",
                                 (json_int_t)board->bytes_sent[side], "bytes_received",
                                 (json_int_t)board->bytes_received[side]));
    }
    return links;
}

json_t *status_traffic_json(struct node *node)
{
    struct ledger_counters counters = memory_lock(node)->ledger->counters;
    memory_unlock(node);
    json_t *traffic = json_object();
    for (unsigned id = 0; id < SPOOL_COUNT; id++)
        json_object_set_new(traffic, id == SPOOL_BROADCAST ? "A" : "B",
                            json_pack("{s:I, s:I, s:I}", "sent", counters.sent[id], "delivered",
                                      counters.delivered[id], "delivered_bytes",
                                      counters.delivered_bytes[id]));
    return traffic;
}

static json_t *neighbour_json(const struct node *node, enum side side)
{
    if (node->membership.position < 0)
        return json_null();
    return json_integer(view_neighbour(node_view(node), node->membership.self.rank, side)->rank);
}

static json_t *key_path_json(const struct node *node)
{
    char path[PATH_MAX];
    return json_string(realpath(node->config.key_file, path) ? path : node->config.key_file);
}

json_t *status_json(struct node *node)
{
    const struct view *view = node_view(node);
    struct error sentence;
    status_sentence(node, &sentence);
    json_t *status = must(json_pack(
        "{s:s, s:o, s:I, s:b, s:s, s:o?, s:o, s:o, s:i, s:i, s:s, s:s, s:s, s:s, s:I, s:I, s:i}",
        "name", node->self.name, "rank",
        view ? json_integer(node->membership.self.rank) : json_null(), "view",
        view ? view->number : 0, "quorate", node_quorate(node), "state", state_name(node), "detail",
        json_string(sentence.text), "left", neighbour_json(node, SIDE_LEFT), "right",
        neighbour_json(node, SIDE_RIGHT), "pid", (int)getpid(), "engine_pid", (int)node->engine.pid,
        "version", RINGD_VERSION, "address", node->self.address, "interface",
        node->control.interface, "mpi_address", node->engine.ready ? node->engine.address : "",
        "ring", view ? view->ring : 0, "engine_replacements", node->engine.replacements, "clients",
        (int)node->local.count));
    add_nodes(node, status);
    json_object_set_new(status, "links", links_json(node));
    json_object_set_new(status, "traffic", status_traffic_json(node));
    json_object_set_new(status, "key_file", key_path_json(node));
    json_object_set_new(status, "changes", json_deep_copy(node->changes));
    return status;
}

static const char *what_happened(const struct view *view, const struct node_record *before,
                                 const struct node_record *now)
{
    static const char *const absences[STANDING_COUNT] = {
        [STANDING_STOPPED] = "stopped",
        [STANDING_LOST] = "was lost",
        [STANDING_UNLINKED] = "could not keep its MPI links",
    };
    if (now->standing != STANDING_MEMBER)
        return before && before->standing == STANDING_MEMBER ? absences[now->standing] : NULL;
    if (!before)
        return "joined";
    if (now->since == view->number || before->standing != STANDING_MEMBER)
        return "returned";
    return before->engine != now->engine ? "replaced its engine" : NULL;
}

static void describe_change(const struct handover *handover, struct error *words)
{
    const struct view *old = handover->previous;
    const struct view *view = handover->view;
    words->text[0] = '\0';
    for (unsigned i = 0; i < view->count; i++) {
        const struct node_record *now = &view->nodes[i];
        const char *event = what_happened(view, old ? view_find(old, now->id) : NULL, now);
        if (event && (old || now->since == view->number))
            APPEND(words, "%s%s %s", words->text[0] ? ", " : "", now->name,
                   view->number == 1 ? "founded the ring" : event);
    }
    for (unsigned i = 0; old && i < old->count; i++) {
        if (!view_find(view, old->nodes[i].id))
            APPEND(words, "%s%s left or was evicted", words->text[0] ? ", " : "",
                   old->nodes[i].name);
    }
    if (words->text[0] == '\0')
        APPEND(words, "the same members went on");
}

void status_note_view(struct node *node, const struct handover *handover)
{
    const struct view *view = handover->view;
    struct error words;
    describe_change(handover, &words);
    log_say(LOG_INFO, "view %ju, of %u: %s", (uintmax_t)view->number, view->member_count,
            words.text);
    if (json_array_size(node->changes) == CHANGES_KEPT)
        json_array_remove(node->changes, 0);
    json_array_append_new(node->changes, json_pack("{s:I, s:o, s:s}", "view", view->number, "time",
                                                   time_json(time(NULL)), "reason", words.text));
}
