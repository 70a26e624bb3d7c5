/* Membership messages as JSON. */
#include "daemon/core/membership/codec.h"

#include <string.h>

#include "lib/base/object.h"
#include "lib/base/writer.h"

static const char *const type_names[MESSAGE_TYPE_COUNT] = {
    "heartbeat", "probe",    "view",   "join",   "refuse", "prepare", "promise",
    "accept",    "accepted", "reject", "report", "wait",   "alarm",
};

static void write_report(struct bytes *text, const struct report *report)
{
    writer_number(text, "live", report->live);
    writer_number(text, "held_bytes", report->holding.bytes);
    writer_number(text, "next_seq", report->holding.next_seq);
    codec_write_position(text, report->kept);
    writer_number(text, "wish", report->wish);
    writer_number(text, "suspects_left", report->suspects[SIDE_LEFT]);
    writer_number(text, "suspects_right", report->suspects[SIDE_RIGHT]);
    writer_number(text, "unlinked", report->unlinked);
    writer_number(text, "troubled_links", report->troubled_links);
    writer_number(text, "key", report->key);
}

static struct report read_report(const json_t *json)
{
    return (struct report){
        .live = unsigned_at(json, "live") != 0,
        .holding = { unsigned_at(json, "held_bytes"), unsigned_at(json, "next_seq") },
        .kept = codec_read_position(json),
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

static void write_view(struct encoder *encoder, struct view *view, struct view *base)
{
    struct encoded_view *last = base ? &encoder->difference : &encoder->whole;
    uint64_t base_digest = base ? codec_digest(base) : 0;
    if (last->digest != codec_digest(view) || last->base_digest != base_digest) {
        bytes_clear(&last->text);
        codec_write_view(&last->text, NULL, view, base);
        last->digest = codec_digest(view);
        last->base_digest = base_digest;
    }
    writer_raw(&encoder->text, base ? "difference" : "view", last->text.data, last->text.size);
}

const struct bytes *codec_write_message(struct encoder *encoder, const struct message *message)
{
    struct bytes *text = &encoder->text;
    bytes_consume(text, text->size);
    writer_open(text, NULL, '{');
    writer_string(text, "type", type_names[message->type]);
    writer_number(text, "ring", message->ring);
    writer_number(text, "number", message->number);
    writer_number(text, "digest", message->digest);
    writer_number(text, "ballot", message->ballot);
    writer_number(text, "accepted_ballot", message->accepted_ballot);
    writer_number(text, "refusal", message->refusal);
    if (message->view)
        write_view(encoder, message->view, message->base);
    if (carries_node(message->type))
        codec_write_node(text, "node", &message->node);
    if (carries_report(message->type))
        write_report(text, &message->report);
    if (message->missing.count > 0) {
        writer_open(text, "missing", '[');
        for (unsigned i = 0; i < message->missing.count; i++)
            writer_integer(text, NULL, message->missing.ranks[i]);
        writer_close(text, ']');
    }
    writer_close(text, '}');
    return text;
}

void codec_close(struct encoder *encoder)
{
    bytes_clear(&encoder->text);
    bytes_clear(&encoder->whole.text);
    bytes_clear(&encoder->difference.text);
    *encoder = (struct encoder){ 0 };
}

/* A decided view is the sender's own, and a value is for the view after that. */
static bool view_fits(const struct message *message)
{
    if (!message->view)
        return message->type != MESSAGE_VIEW && message->type != MESSAGE_ACCEPT;
    return message->view->ring == message->ring &&
           message->view->number == message->number + (message->type == MESSAGE_VIEW ? 0 : 1);
}

/* A difference from another view than this node's cannot be read. A ballot message with one still
 * tells which view its sender has, as a heartbeat does. A decided view is as good as lost. */
static bool read_view(const json_t *json, struct view *own, struct message *message)
{
    const json_t *whole = json_object_get(json, "view");
    const json_t *difference = json_object_get(json, "difference");
    if (difference && (!own || unsigned_at(difference, "base") != codec_digest(own))) {
        bool tells = message->type != MESSAGE_VIEW;
        message->type = MESSAGE_HEARTBEAT;
        return tells;
    }
    if (difference || whole)
        message->view =
            difference ? codec_read_view(difference, own) : codec_read_view(whole, NULL);
    if ((message->view || (!difference && !whole)) && view_fits(message))
        return true;
    view_assign(&message->view, NULL);
    return false;
}

bool codec_read_message(const json_t *json, struct view *own, struct message *message)
{
    *message = (struct message){
        .ring = unsigned_at(json, "ring"),
        .number = unsigned_at(json, "number"),
        .digest = unsigned_at(json, "digest"),
        .ballot = unsigned_at(json, "ballot"),
        .accepted_ballot = unsigned_at(json, "accepted_ballot"),
        .report = read_report(json),
        .refusal = (enum refusal)unsigned_at(json, "refusal"),
    };
    while (message->type < MESSAGE_TYPE_COUNT &&
           strcmp(type_names[message->type], text_at(json, "type")) != 0)
        message->type++;
    if (message->type == MESSAGE_TYPE_COUNT || message->ballot > COUNTER_MAX ||
        unsigned_at(json, "refusal") >= REFUSAL_COUNT || unsigned_at(json, "wish") >= WISH_COUNT ||
        (carries_node(message->type) &&
         !codec_read_node(json_object_get(json, "node"), &message->node)))
        return false;

    json_t *ranks = json_object_get(json, "missing");
    struct missing *missing = &message->missing;
    for (; missing->count < MIN(json_array_size(ranks), (size_t)MISSING_MAX); missing->count++)
        missing->ranks[missing->count] =
            (int32_t)json_integer_value(json_array_get(ranks, missing->count));
    return read_view(json, own, message);
}
