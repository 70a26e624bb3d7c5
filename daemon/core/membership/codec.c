/* Views and membership messages as JSON. */
#include "daemon/core/membership/codec.h"

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

/* Counters that are added to must stay clear of the end of JSON's integers. */
#define COUNTER_MAX ((uint64_t)1 << 62)

static const char *const type_names[MESSAGE_TYPE_COUNT] = {
    "heartbeat", "probe",  "view",     "join",   "refuse", "prepare",
    "promise",   "accept", "accepted", "reject", "report", "wait",
};

static void put_number(json_t *object, const char *field, uint64_t value)
{
    if (value != 0)
        json_object_set_new(object, field, json_integer((json_int_t)value));
}

static void put_level(json_t *object, const char *field, uint16_t level)
{
    put_number(object, field, level == PROTOCOL_UNRECORDED ? 0 : level);
}

static uint16_t level_at(const json_t *object, const char *field)
{
    uint64_t level = unsigned_at(object, field);
    return level == 0 ? PROTOCOL_UNRECORDED : (uint16_t)MIN(level, (uint64_t)UINT16_MAX);
}

static void put_position(json_t *object, struct registry_position position)
{
    put_number(object, "registry_view", position.view);
    put_number(object, "registry_revision", position.revision);
}

static struct registry_position position_at(const json_t *object)
{
    return (struct registry_position){ unsigned_at(object, "registry_view"),
                                       MIN(unsigned_at(object, "registry_revision"), COUNTER_MAX) };
}

static json_t *from_node(const struct node_record *node)
{
    json_t *json = must(json_pack("{s:i, s:s, s:s, s:s, s:s}", "rank", node->rank, "name",
                                  node->name, "address", node->address, "version", node->version,
                                  "standing", standing_name(node->standing)));
    put_number(json, "id", node->id);
    put_number(json, "incarnation", node->incarnation);
    put_number(json, "session", node->session);
    put_number(json, "engine", node->engine);
    put_number(json, "since", node->since);
    put_number(json, "last_seen", (uint64_t)node->last_seen);
    put_number(json, "engine_failed", node->engine_failed);
    put_level(json, "oldest_protocol", node->speaks.oldest);
    put_level(json, "protocol", node->speaks.newest);
    return json;
}

static bool copy_printable(char *to, size_t size, const char *from)
{
    for (const char *at = from; *at != '\0'; at++) {
        if (*at <= ' ' || *at > '~')
            return false;
    }
    return text_copy(to, size, from);
}

static bool to_node(const json_t *json, struct node_record *node)
{
    json_int_t rank = number_at(json, "rank");
    *node = (struct node_record){
        .id = unsigned_at(json, "id"),
        .rank = (int32_t)rank,
        .incarnation = unsigned_at(json, "incarnation"),
        .session = unsigned_at(json, "session"),
        .engine = unsigned_at(json, "engine"),
        .since = unsigned_at(json, "since"),
        .last_seen = (int64_t)unsigned_at(json, "last_seen"),
        .engine_failed = unsigned_at(json, "engine_failed") != 0,
        .speaks = { level_at(json, "oldest_protocol"), level_at(json, "protocol") },
    };
    while (node->standing < STANDING_COUNT &&
           strcmp(standing_name(node->standing), text_at(json, "standing")) != 0)
        node->standing++;
    return node->id != 0 && node->speaks.oldest <= node->speaks.newest && rank >= -1 &&
           rank < INT32_MAX && node->standing < STANDING_COUNT &&
           text_copy(node->name, sizeof node->name, text_at(json, "name")) &&
           node_name_valid(node->name) &&
           copy_printable(node->address, sizeof node->address, text_at(json, "address")) &&
           copy_printable(node->version, sizeof node->version, text_at(json, "version"));
}

json_t *codec_from_view(const struct view *view)
{
    json_t *nodes = json_array();
    for (unsigned i = 0; i < view->count; i++)
        json_array_append_new(nodes, from_node(&view->nodes[i]));
    json_t *ancestors = json_array();
    for (unsigned i = 0; i < view->ancestor_count; i++)
        json_array_append_new(ancestors, json_pack("{s:I, s:I}", "ring", view->ancestors[i].ring,
                                                   "number", view->ancestors[i].number));
    json_t *json =
        must(json_pack("{s:I, s:I, s:I, s:I, s:i, s:o, s:o}", "ring", view->ring, "number",
                       view->number, "cut_bytes", view->cut_bytes, "next_seq", view->next_seq,
                       "next_rank", view->next_rank, "ancestors", ancestors, "nodes", nodes));
    put_level(json, "protocol", view->protocol);
    put_position(json, view->floor);
    put_number(json, "key", view->key);
    put_number(json, "key_since", view->key_since);
    return json;
}

static bool view_consistent(const struct view *view)
{
    if (view->ring == 0 || view->number == 0 || view->number > COUNTER_MAX ||
        view->cut_bytes > COUNTER_MAX || view->next_seq > COUNTER_MAX || view->member_count == 0 ||
        view->member_count > MEMBERS_MAX)
        return false;
    for (unsigned i = 0; i < view->count; i++) {
        const struct node_record *node = &view->nodes[i];
        if (node->rank < 0 || node->rank >= view->next_rank || view_find(view, node->id) != node ||
            view_find_rank(view, node->rank) != node)
            return false;
    }
    return true;
}

struct view *codec_to_view(json_t *json)
{
    json_t *nodes = json_object_get(json, "nodes");
    json_t *ancestors = json_object_get(json, "ancestors");
    if (json_array_size(nodes) > NODES_MAX || json_array_size(ancestors) > ANCESTORS_MAX ||
        unsigned_at(json, "next_rank") > INT32_MAX)
        return NULL;
    struct view *view = view_copy(NULL, (unsigned)json_array_size(nodes));
    view->ring = unsigned_at(json, "ring");
    view->number = unsigned_at(json, "number");
    view->cut_bytes = unsigned_at(json, "cut_bytes");
    view->next_seq = unsigned_at(json, "next_seq");
    view->next_rank = (int32_t)unsigned_at(json, "next_rank");
    view->floor = position_at(json);
    view->key = unsigned_at(json, "key");
    view->key_since = unsigned_at(json, "key_since");
    view->protocol = level_at(json, "protocol");
    for (; view->ancestor_count < json_array_size(ancestors); view->ancestor_count++) {
        json_t *ancestor = json_array_get(ancestors, view->ancestor_count);
        view->ancestors[view->ancestor_count] =
            (struct ancestor){ unsigned_at(ancestor, "ring"), unsigned_at(ancestor, "number") };
    }
    bool valid = true;
    for (; valid && view->count < json_array_size(nodes); view->count++)
        valid = to_node(json_array_get(nodes, view->count), &view->nodes[view->count]);
    view_sort(view);
    if (valid && view_consistent(view))
        return view;
    view_release(view);
    return NULL;
}

static void put_report(json_t *json, const struct report *report)
{
    put_number(json, "live", report->live);
    put_number(json, "held_bytes", report->holding.bytes);
    put_number(json, "next_seq", report->holding.next_seq);
    put_position(json, report->kept);
    put_number(json, "wish", report->wish);
    put_number(json, "suspects_left", report->suspects[SIDE_LEFT]);
    put_number(json, "suspects_right", report->suspects[SIDE_RIGHT]);
    put_number(json, "unlinked", report->unlinked);
    put_number(json, "troubled_links", report->troubled_links);
    put_number(json, "key", report->key);
}

static struct report get_report(const json_t *json)
{
    return (struct report){
        .live = unsigned_at(json, "live") != 0,
        .holding = { unsigned_at(json, "held_bytes"), unsigned_at(json, "next_seq") },
        .kept = position_at(json),
        .wish = (enum wish)unsigned_at(json, "wish"),
        .suspects = { unsigned_at(json, "suspects_left"), unsigned_at(json, "suspects_right") },
        .unlinked = unsigned_at(json, "unlinked"),
        .troubled_links = unsigned_at(json, "troubled_links"),
        .key = unsigned_at(json, "key"),
    };
}

static bool carries_report(enum message_type type)
{
    return type == MESSAGE_PROMISE || type == MESSAGE_REPORT;
}

static bool carries_node(enum message_type type)
{
    return type == MESSAGE_JOIN || carries_report(type);
}

json_t *codec_from_message(const struct message *message)
{
    json_t *json = must(json_pack("{s:s}", "type", type_names[message->type]));
    put_number(json, "ring", message->ring);
    put_number(json, "number", message->number);
    put_number(json, "ballot", message->ballot);
    put_number(json, "accepted_ballot", message->accepted_ballot);
    put_number(json, "refusal", message->refusal);
    if (message->view)
        json_object_set_new(json, "view", codec_from_view(message->view));
    if (carries_node(message->type))
        json_object_set_new(json, "node", from_node(&message->node));
    if (carries_report(message->type))
        put_report(json, &message->report);
    if (message->missing.count > 0) {
        json_t *ranks = json_array();
        for (unsigned i = 0; i < message->missing.count; i++)
            json_array_append_new(ranks, json_integer(message->missing.ranks[i]));
        json_object_set_new(json, "missing", ranks);
    }
    return json;
}

/* A decided view is the sender's own, and a value is for the view after that. */
static bool view_fits(const struct message *message)
{
    if (!message->view)
        return message->type != MESSAGE_VIEW && message->type != MESSAGE_ACCEPT;
    return message->view->ring == message->ring &&
           message->view->number == message->number + (message->type == MESSAGE_VIEW ? 0 : 1);
}

bool codec_to_message(json_t *json, struct message *message)
{
    *message = (struct message){
        .ring = unsigned_at(json, "ring"),
        .number = unsigned_at(json, "number"),
        .ballot = unsigned_at(json, "ballot"),
        .accepted_ballot = unsigned_at(json, "accepted_ballot"),
        .report = get_report(json),
        .refusal = (enum refusal)unsigned_at(json, "refusal"),
    };
    while (message->type < MESSAGE_TYPE_COUNT &&
           strcmp(type_names[message->type], text_at(json, "type")) != 0)
        message->type++;
    if (message->type == MESSAGE_TYPE_COUNT || message->ballot > COUNTER_MAX ||
        unsigned_at(json, "refusal") >= REFUSAL_COUNT || unsigned_at(json, "wish") >= WISH_COUNT ||
        (carries_node(message->type) && !to_node(json_object_get(json, "node"), &message->node)))
        return false;

    json_t *ranks = json_object_get(json, "missing");
    struct missing *missing = &message->missing;
    for (; missing->count < MIN(json_array_size(ranks), (size_t)MISSING_MAX); missing->count++)
        missing->ranks[missing->count] =
            (int32_t)json_integer_value(json_array_get(ranks, missing->count));

    json_t *view = json_object_get(json, "view");
    message->view = view ? codec_to_view(view) : NULL;
    if ((message->view || !view) && view_fits(message))
        return true;
    view_assign(&message->view, NULL);
    return false;
}
