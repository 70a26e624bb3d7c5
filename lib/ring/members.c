/* The ring's members. */
#include <stdlib.h>

#include "lib/base/object.h"
#include "lib/ring/client.h"

struct members_block {
    struct ring_members members;
    json_t *status;            /* owns the strings */
    struct ring_member list[]; /* and after the members, the absent */
};

static int rank_in(const json_t *object, const char *field)
{
    const json_t *value = json_object_get(object, field);
    return json_is_integer(value) ? (int)json_integer_value(value) : -1;
}

int ring_members_get(struct ring_client *client, int timeout_ms, struct ring_members **out)
{
    *out = NULL;
    json_t *status;
    int result = ring_request(client, REQUEST(REQUEST_STATUS), timeout_ms, &status);
    if (result != 0)
        return result;
    json_t *list = json_object_get(status, "members"), *absent = json_object_get(status, "absent"),
           *node;
    struct members_block *block =
        calloc(1, sizeof *block +
                      (json_array_size(list) + json_array_size(absent)) * sizeof block->list[0]);
    if (!block) {
        json_decref(status);
        return ring_fail(RING_ENOMEM, NULL);
    }
    block->status = status;
    block->members = (struct ring_members){
        .view = unsigned_at(status, "view"),
        .quorate = json_is_true(json_object_get(status, "quorate")),
        .rank = rank_in(status, "rank"),
        .left = rank_in(status, "left"),
        .right = rank_in(status, "right"),
        .count = json_array_size(list),
        .members = block->list,
    };
    for (size_t i = 0; i < block->members.count; i++) {
        struct ring_member *member = &block->list[i];
        if (json_unpack(json_array_get(list, i), "{s:i, s:s, s:s, s:s}", "rank", &member->rank,
                        "name", &member->name, "address", &member->address, "version",
                        &member->version) != 0) {
            ring_members_destroy(&block->members);
            return ring_fail(RING_EPROTOCOL, NULL);
        }
    }
    size_t i;
    json_array_foreach (absent, i, node)
        block->list[block->members.count + i] =
            (struct ring_member){ rank_in(node, "rank"), text_at(node, "name"),
                                  text_at(node, "address"), "" };
    *out = &block->members;
    return 0;
}

const struct ring_member *ring_members_find(const struct ring_members *members, int rank)
{
    for (size_t i = 0; i < members->count; i++) {
        if (members->members[i].rank == rank)
            return &members->members[i];
    }
    return NULL;
}

size_t ring_members_absent(const struct ring_members *members)
{
    return json_array_size(
        json_object_get(((const struct members_block *)members)->status, "absent"));
}

struct ring_members ring_members_all(const struct ring_members *members)
{
    struct ring_members all = *members;
    all.count += ring_members_absent(members);
    return all;
}

bool ring_members_know(const struct ring_members *members, int rank)
{
    const struct ring_members all = ring_members_all(members);
    return ring_members_find(&all, rank) != NULL;
}

void ring_members_destroy(struct ring_members *members)
{
    struct members_block *block = (struct members_block *)members;
    if (block)
        json_decref(block->status);
    free(block);
}
