/* Membership messages as JSON. In the texts here, ' stands for ". */
#include <stdio.h>

#include "daemon/core/membership/codec.h"
#include "daemon/net/connection.h"
#include "lib/base/util.h"
#include "support/suite.h"

#define NODE(id, rank, name)                       \
    "{'id':" #id ",'rank':" #rank ",'name':'" name \
    "','address':'h:1','version':'1','standing':'member'}"
#define VIEW(number, nodes)                                                                 \
    "{'ring':7,'number':" #number ",'cut_bytes':64,'next_seq':9,'next_rank':2,'ancestors':" \
    "[{'ring':5,'number':1}],'nodes':[" nodes "]}"
#define PAIR NODE(1, 0, "a") "," NODE(2, 1, "b")
#define DECIDED(nodes) "{'type':'view','ring':7,'number':3,'view':" VIEW(3, nodes) "}"

static json_t *parse(const char *text)
{
    char copy[1024];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    json_t *json = json_loads(copy, 0, NULL);
    ck_assert_ptr_nonnull(json);
    return json;
}

static json_t *encode(const struct message *message)
{
    static struct encoder encoder;
    const struct bytes *text = codec_write_message(&encoder, message);
    ck_assert_uint_le(text->size, CONNECTION_RECORD_MAX);
    json_t *json = json_loadb(text->data, text->size, JSON_REJECT_DUPLICATES, NULL);
    ck_assert_ptr_nonnull(json);
    return json;
}

static struct view *parse_view(const char *text)
{
    json_t *json = parse(text);
    struct view *view = codec_read_view(json, NULL);
    ck_assert_ptr_nonnull(view);
    json_decref(json);
    return view;
}

static const char *const wire_forms[] = {
    "{'type':'heartbeat','ring':7,'number':3}",
    "{'type':'probe','ring':7,'number':3,'digest':11}",
    "{'type':'join','node':{'id':1,'rank':-1,'name':'a','address':'\\'\\\\','version':'/',"
    "'standing':'member'}}",
    "{'type':'join','node':" NODE(1, -1, "a") "}",
    "{'type':'view','ring':7,'number':3,'view':{'ring':7,'number':3,'cut_bytes':0,'next_seq':1,"
    "'next_rank':1,'key':11,'key_since':2,"
    "'protocol':4,'ancestors':[],'nodes':[{'id':1,'rank':0,'name':'a','address':'h:1'"
    ","
    "'version':'1','standing':'member','oldest_protocol':3,'protocol':4}]}}",
    "{'type':'refuse','refusal':1}",
    "{'type':'prepare','ring':7,'number':3,'ballot':257,'missing':[0,4]}",
    "{'type':'promise','ring':7,'number':3,'ballot':257,'accepted_ballot':256,'live':1,"
    "'held_bytes':8,'next_seq':9,'wish':2,'suspects_left':3,'suspects_right':4,'unlinked':5,"
    "'troubled_links':1,'key':11,'node':" NODE(2, 1, "b") ",'view':" VIEW(4, PAIR) "}",
    "{'type':'accept','ring':7,'number':3,'ballot':257,'view':" VIEW(4, PAIR) "}",
    DECIDED(PAIR),
};

START_TEST(a_message_keeps_its_fields_and_ignores_new_ones)
{
    json_t *json = parse(wire_forms[_i]);
    struct message message;
    json_object_set_new(json, "from_a_later_release", json_true());
    ck_assert(codec_read_message(json, NULL, &message));
    json_object_del(json, "from_a_later_release");
    json_t *again = encode(&message);
    ck_assert_msg(json_equal(json, again), "%s", json_dumps(again, 0));
    view_release(message.view);
    json_decref(again);
    json_decref(json);
}
END_TEST

static const char *const malformed[] = {
    "[]",
    "{'type':'gossip'}",
    "{'type':'join'}",
    "{'type':'join','node':" NODE(0, 0, "a") "}",
    "{'type':'join','node':" NODE(1, -2, "a") "}",
    "{'type':'join','node':" NODE(1, 4294967296, "a") "}",
    "{'type':'join','node':" NODE(1, 0, "a\\u001b") "}",
    "{'type':'join','node':" NODE(
        1, 0, "a123456789012345678901234567890123456789012345678901234567890123") "}",
    "{'type':'refuse','refusal':99}",
    "{'type':'refuse','refusal':4294967297}",
    "{'type':'promise','wish':4294967297,'node':" NODE(2, 1, "b") "}",
    "{'type':'prepare','ballot':9223372036854775807}",
    "{'type':'view','ring':7,'number':3}",
    "{'type':'view','ring':8,'number':3,'view':" VIEW(3, PAIR) "}",
    "{'type':'accept','ring':7,'number':3,'view':" VIEW(3, PAIR) "}",
    DECIDED(""),
    DECIDED(NODE(1, 0, "a") "," NODE(1, 1, "b")),
    DECIDED(NODE(1, 0, "a") "," NODE(2, 0, "b")),
    DECIDED(NODE(1, 2, "a")),
};

START_TEST(a_malformed_message_is_refused)
{
    json_t *json = parse(malformed[_i]);
    struct message message;
    ck_assert_msg(!codec_read_message(json, NULL, &message), "accepted: %s", malformed[_i]);
    ck_assert_ptr_null(message.view);
    json_decref(json);
}
END_TEST

static const struct {
    unsigned members;
    unsigned count;
    bool valid;
} sizes[] = {
    { MEMBERS_MAX, NODES_MAX, true },
    { MEMBERS_MAX + 1, NODES_MAX, false },
    { 1, NODES_MAX + 1, false },
};

/* With every field at its longest, it must still fit in a control record. */
START_TEST(a_view_has_limits)
{
    struct view *view = view_copy(NULL, sizes[_i].count);
    view->ring = view->number = 1;
    view->next_rank = INT32_MAX - 2 * NODES_MAX;
    for (; view->count < sizes[_i].count; view->count++) {
        struct node_record *node = &view->nodes[view->count];
        *node = (struct node_record){
            .id = INT64_MAX - view->count,
            .rank = view->next_rank++,
            .standing = view->count < sizes[_i].members ? STANDING_MEMBER : STANDING_UNLINKED,
            .last_seen = INT64_MAX,
            .engine_failed = true,
            .speaks = { UINT16_MAX, UINT16_MAX },
        };
        node->incarnation = node->session = node->engine = node->since = INT64_MAX;
        memset(node->name, 'a', sizeof node->name - 1);
        memset(node->address, 'a', sizeof node->address - 1);
        memset(node->version, 'a', sizeof node->version - 1);
    }
    json_t *json = encode(&(struct message){ .type = MESSAGE_VIEW, .view = view });
    struct view *decoded = codec_read_view(json_object_get(json, "view"), NULL);
    ck_assert_int_eq(decoded != NULL, sizes[_i].valid);
    view_release(decoded);
    view_release(view);
    json_decref(json);
}
END_TEST

static const struct {
    const char *next;
    size_t nodes_sent;
} changes[] = {
    { VIEW(4, PAIR), 0 },
    { VIEW(4, NODE(2, 1, "b")), 0 },
    { VIEW(4, NODE(1, 0, "c") "," NODE(2, 1, "b")), 1 },
    { VIEW(4, NODE(2, 1, "b") ",{'id':1,'rank':0,'name':'a','standing':'lost'}"), 1 },
    { VIEW(4, NODE(2, 1, "b") ",{'id':1,'rank':0,'name':'a','address':'h:1','version':'1',"
                              "'standing':'lost','last_seen':5}"),
      1 },
};

START_TEST(a_difference_has_what_changed_and_gives_the_whole)
{
    struct view *base = parse_view(VIEW(3, PAIR)), *next = parse_view(changes[_i].next);
    struct message message = {
        .type = MESSAGE_ACCEPT, .ring = 7, .number = 3, .view = next, .base = base
    };
    json_t *json = encode(&message);
    ck_assert_uint_eq(
        json_array_size(json_object_get(json_object_get(json, "difference"), "nodes")),
        changes[_i].nodes_sent);
    ck_assert(codec_read_message(json, base, &message));
    ck_assert_uint_eq(codec_digest(message.view), codec_digest(next));
    view_release(message.view);
    view_release(next);
    view_release(base);
    json_decref(json);
}
END_TEST

/* As when a node of level 2 has passed the view on. */
START_TEST(a_difference_is_not_applied_to_another_copy_of_the_view)
{
    struct view *own = parse_view(VIEW(3, PAIR)), *next = parse_view(VIEW(4, PAIR));
    struct view *base = view_copy(own, 0);
    base->protocol = PROTOCOL_NEWEST;
    struct message message = { .type = _i ? MESSAGE_VIEW : MESSAGE_ACCEPT,
                               .ring = 7,
                               .number = _i ? 4 : 3,
                               .view = next,
                               .base = base };
    json_t *json = encode(&message);
    ck_assert_int_eq(codec_read_message(json, own, &message), !_i);
    ck_assert(message.type == MESSAGE_HEARTBEAT && !message.view);
    view_release(next);
    view_release(base);
    view_release(own);
    json_decref(json);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("codec");
    TCase *cases = tcase_create("codec");
    tcase_add_loop_test(cases, a_message_keeps_its_fields_and_ignores_new_ones, 0,
                        COUNT_OF(wire_forms));
    tcase_add_loop_test(cases, a_malformed_message_is_refused, 0, COUNT_OF(malformed));
    tcase_add_loop_test(cases, a_view_has_limits, 0, COUNT_OF(sizes));
    tcase_add_loop_test(cases, a_difference_has_what_changed_and_gives_the_whole, 0,
                        COUNT_OF(changes));
    tcase_add_loop_test(cases, a_difference_is_not_applied_to_another_copy_of_the_view, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
