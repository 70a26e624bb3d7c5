/* Views as JSON. */
#include "daemon/core/membership/view_codec.h"

#include <sodium.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/base/writer.h"

static void write_level(struct bytes *text, const char *field, uint16_t level)
{
    writer_number(text, field, level == PROTOCOL_UNRECORDED ? 0 : level);
}

void codec_write_position(struct bytes *text, struct registry_position position)
{
    writer_number(text, "registry_revision", position.revision);
    writer_number(text, "registry_view", position.view);
}

void codec_write_node(struct bytes *text, const char *field, const struct node_record *node)
{
    writer_open(text, field, '{');
    writer_string(text, "address", node->address);
    writer_number(text, "engine", node->engine);
    writer_number(text, "engine_failed", node->engine_failed);
    writer_number(text, "id", node->id);
    writer_number(text, "incarnation", node->incarnation);
    writer_number(text, "last_seen", (uint64_t)node->last_seen);
    writer_string(text, "name", node->name);
    write_level(text, "oldest_protocol", node->speaks.oldest);
    write_level(text, "protocol", node->speaks.newest);
    writer_integer(text, "rank", node->rank);
    writer_number(text, "session", node->session);
    writer_number(text, "since", node->since);
    writer_string(text, "standing", standing_name(node->standing));
    writer_string(text, "version", node->version);
    writer_close(text, '}');
}

/* By their texts, so that no field can be forgotten. */
static bool is_same_node(const struct node_record *node, const struct node_record *before)
{
    struct bytes texts[2] = { { 0 } };
    codec_write_node(&texts[0], NULL, before);
    codec_write_node(&texts[1], NULL, node);
    bool same =
        texts[0].size == texts[1].size && memcmp(texts[0].data, texts[1].data, texts[0].size) == 0;
    bytes_clear(&texts[0]);
    bytes_clear(&texts[1]);
    return same;
}

/* Many may go absent at once, so of those only that much is said. */
static void write_change(struct bytes *text, const struct node_record *node,
                         const struct node_record *before)
{
    struct node_record absent = *before;
    absent.standing = node->standing;
    absent.last_seen = node->last_seen;
    if (!is_same_node(node, &absent)) {
        codec_write_node(text, NULL, node);
    } else if (node->standing != before->standing || node->last_seen != before->last_seen) {
        writer_open(text, NULL, '{');
        writer_number(text, "last_seen", (uint64_t)node->last_seen);
        writer_integer(text, "rank", node->rank);
        writer_string(text, "standing", standing_name(node->standing));
        writer_close(text, '}');
    }
}

static void write_ancestors(struct bytes *text, const struct view *view)
{
    writer_open(text, "ancestors", '[');
    for (unsigned i = 0; i < view->ancestor_count; i++) {
        writer_open(text, NULL, '{');
        writer_integer(text, "number", (int64_t)view->ancestors[i].number);
        writer_integer(text, "ring", (int64_t)view->ancestors[i].ring);
        writer_close(text, '}');
    }
    writer_close(text, ']');
}

static void write_forgotten(struct bytes *text, const struct view *view, const struct view *base)
{
    writer_open(text, "forgotten", '[');
    for (unsigned i = 0; i < base->count; i++) {
        if (!view_find_rank(view, base->nodes[i].rank))
            writer_integer(text, NULL, base->nodes[i].rank);
    }
    writer_close(text, ']');
}

static void write_view(struct bytes *text, const char *field, const struct view *view,
                       const struct view *base, uint64_t base_digest)
{
    writer_open(text, field, '{');
    write_ancestors(text, view);
    writer_number(text, "base", base_digest);
    writer_integer(text, "cut_bytes", (int64_t)view->cut_bytes);
    if (base)
        write_forgotten(text, view, base);
    writer_number(text, "key", view->key);
    writer_number(text, "key_since", view->key_since);
    writer_integer(text, "next_rank", view->next_rank);
    writer_integer(text, "next_seq", (int64_t)view->next_seq);
    writer_open(text, "nodes", '[');
    for (unsigned i = 0; i < view->count; i++) {
        const struct node_record *before = base ? view_find_rank(base, view->nodes[i].rank) : NULL;
        if (before)
            write_change(text, &view->nodes[i], before);
        else
            codec_write_node(text, NULL, &view->nodes[i]);
    }
    writer_close(text, ']');
    writer_integer(text, "number", (int64_t)view->number);
    write_level(text, "protocol", view->protocol);
    codec_write_position(text, view->floor);
    writer_integer(text, "ring", (int64_t)view->ring);
    writer_close(text, '}');
}

uint64_t codec_digest(struct view *view)
{
    if (view->digest != 0)
        return view->digest;
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    unsigned char hash[crypto_shorthash_BYTES];
    struct bytes text = { 0 };
    write_view(&text, NULL, view, NULL, 0);
    crypto_shorthash(hash, (unsigned char *)text.data, text.size, key);
    bytes_clear(&text);
    uint64_t digest = 0;
    for (size_t i = 0; i < sizeof hash; i++)
        digest = digest << 8 | hash[i];
    return view->digest = digest % COUNTER_MAX + 1;
}

void codec_write_view(struct bytes *text, const char *field, const struct view *view,
                      struct view *base)
{
    write_view(text, field, view, base, base ? codec_digest(base) : 0);
}

static uint16_t level_at(const json_t *object, const char *field)
{
    uint64_t level = unsigned_at(object, field);
    return level == 0 ? PROTOCOL_UNRECORDED : (uint16_t)MIN(level, (uint64_t)UINT16_MAX);
}

struct registry_position codec_read_position(const json_t *object)
{
    return (struct registry_position){ unsigned_at(object, "registry_view"),
                                       MIN(unsigned_at(object, "registry_revision"), COUNTER_MAX) };
}

static bool copy_printable(char *to, size_t size, const char *from)
{
    for (const char *at = from; *at != '\0'; at++) {
        if (*at <= ' ' || *at > '~')
            return false;
    }
    return text_copy(to, size, from);
}

/* STANDING_COUNT if it has none. */
static enum standing standing_at(const json_t *json)
{
    enum standing standing = 0;
    while (standing < STANDING_COUNT &&
           strcmp(standing_name(standing), text_at(json, "standing")) != 0)
        standing++;
    return standing;
}

bool codec_read_node(const json_t *json, struct node_record *node)
{
    json_int_t rank = number_at(json, "rank");
    *node = (struct node_record){
        .id = unsigned_at(json, "id"),
        .rank = (int32_t)rank,
        .standing = standing_at(json),
        .incarnation = unsigned_at(json, "incarnation"),
        .session = unsigned_at(json, "session"),
        .engine = unsigned_at(json, "engine"),
        .since = unsigned_at(json, "since"),
        .last_seen = (int64_t)unsigned_at(json, "last_seen"),
        .engine_failed = unsigned_at(json, "engine_failed") != 0,
        .speaks = { level_at(json, "oldest_protocol"), level_at(json, "protocol") },
    };
    return node->id != 0 && node->speaks.oldest <= node->speaks.newest && rank >= -1 &&
           rank < INT32_MAX && node->standing < STANDING_COUNT &&
           text_copy(node->name, sizeof node->name, text_at(json, "name")) &&
           node_name_valid(node->name) &&
           copy_printable(node->address, sizeof node->address, text_at(json, "address")) &&
           copy_printable(node->version, sizeof node->version, text_at(json, "version"));
}

static bool read_change(const json_t *json, const struct view *base, struct node_record *node)
{
    const struct node_record *before =
        base ? view_find_rank(base, (int32_t)number_at(json, "rank")) : NULL;
    if (!before || json_object_get(json, "id"))
        return codec_read_node(json, node);
    *node = *before;
    node->standing = standing_at(json);
    node->last_seen = (int64_t)unsigned_at(json, "last_seen");
    return node->standing < STANDING_COUNT;
}

static int compare_ids(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first, b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static bool has_distinct_ids(const struct view *view)
{
    uint64_t ids[NODES_MAX];
    for (unsigned i = 0; i < view->count; i++)
        ids[i] = view->nodes[i].id;
    qsort(ids, view->count, sizeof ids[0], compare_ids);
    for (unsigned i = 1; i < view->count; i++) {
        if (ids[i] == ids[i - 1])
            return false;
    }
    return true;
}

static bool view_consistent(const struct view *view)
{
    if (view->ring == 0 || view->number == 0 || view->number > COUNTER_MAX ||
        view->cut_bytes > COUNTER_MAX || view->next_seq > COUNTER_MAX || view->member_count == 0 ||
        view->member_count > MEMBERS_MAX || view->count > NODES_MAX)
        return false;
    for (unsigned i = 0; i < view->count; i++) {
        const struct node_record *node = &view->nodes[i];
        if (node->rank < 0 || node->rank >= view->next_rank ||
            view_find_rank(view, node->rank) != node)
            return false;
    }
    return has_distinct_ids(view);
}

/* Add the nodes of `base` whose ranks are neither forgotten nor in `view` already. */
static void add_unchanged(struct view *view, const struct view *base, const json_t *forgotten)
{
    bool replaced[NODES_MAX] = { false };
    for (size_t i = 0; i < view->count + json_array_size(forgotten); i++) {
        json_int_t rank = i < view->count
                              ? view->nodes[i].rank
                              : json_integer_value(json_array_get(forgotten, i - view->count));
        const struct node_record *node = view_find_rank(base, (int32_t)rank);
        if (node)
            replaced[node - base->nodes] = true;
    }
    for (unsigned i = 0; i < base->count; i++) {
        if (!replaced[i])
            view->nodes[view->count++] = base->nodes[i];
    }
}

struct view *codec_read_view(const json_t *json, struct view *base)
{
    json_t *nodes = json_object_get(json, "nodes");
    json_t *ancestors = json_object_get(json, "ancestors");
    if (json_array_size(nodes) > NODES_MAX || json_array_size(ancestors) > ANCESTORS_MAX ||
        unsigned_at(json, "next_rank") > INT32_MAX ||
        unsigned_at(json, "base") != (base ? codec_digest(base) : 0))
        return NULL;
    struct view *view =
        view_copy(NULL, (unsigned)json_array_size(nodes) + (base ? base->count : 0));
    view->ring = unsigned_at(json, "ring");
    view->number = unsigned_at(json, "number");
    view->cut_bytes = unsigned_at(json, "cut_bytes");
    view->next_seq = unsigned_at(json, "next_seq");
    view->next_rank = (int32_t)unsigned_at(json, "next_rank");
    view->floor = codec_read_position(json);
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
        valid = read_change(json_array_get(nodes, view->count), base, &view->nodes[view->count]);
    if (base)
        add_unchanged(view, base, json_object_get(json, "forgotten"));
    view_sort(view);
    if (valid && view_consistent(view))
        return view;
    view_release(view);
    return NULL;
}
