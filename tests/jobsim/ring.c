/* The ring and its registry as a coordinator sees them, behind libring's own functions. */
#include <stdio.h>

#include "jobsim/world.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

struct world world;

static bool is_alive(const struct node *node)
{
    return node->daemon && !node->cut && !node->evicted;
}

bool ring_is_working_at(const struct node *node)
{
    return world.quorate && world.settle_ms == 0 && node->member && is_alive(node);
}

void ring_note_fault(void)
{
    if (world.settle_ms == 0)
        world.settle_ms = world.now_ms + 20 + random_below(1500);
}

static void change_view(void)
{
    unsigned members = 0, staying = 0;
    for (const struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        members += node->member && !node->evicted;
        staying += node->member && is_alive(node);
    }
    world.settle_ms = 0;
    world.quorate = 2 * staying > members;
    world.view++;
    for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        node->since += !is_alive(node) || !world.quorate;
        node->member = world.quorate ? is_alive(node) : node->member;
    }
    trace("view %ju%s", (uintmax_t)world.view, world.quorate ? "" : ", with no quorum");
}

static void note_change(const char *key)
{
    world.revision++;
    for (unsigned i = 0; record_job_of_key(key) != 0 && i < world.node_count; i++)
        warden_note_job(&world.nodes[i].warden, record_job_of_key(key));
}

static void remove_key(const char *key)
{
    note_change(key);
    json_object_del(world.registry, key);
}

static bool lives(uint64_t owner)
{
    const struct leader *leader = LIST_FIRST(&world.leaders);
    while (leader != NULL && leader->client.id != owner)
        leader = LIST_NEXT(leader, link);
    return leader != NULL && !leader->client.closed && leader->client.node->member &&
           leader->client.since == leader->client.node->since;
}

void ring_step(void)
{
    if (world.settle_ms != 0 && world.now_ms >= world.settle_ms)
        change_view();
    if (!world.quorate || world.settle_ms != 0)
        return;
    const char *key;
    json_t *entry;
    void *next;
    json_object_foreach_safe (world.registry, next, key, entry) {
        if (unsigned_at(entry, "owner") != 0 && !lives(unsigned_at(entry, "owner")))
            remove_key(key);
    }
    if (random_below(20) == 0)
        registry_save();
}

json_t *registry_find(const char *key)
{
    return json_object_get(json_object_get(world.registry, key), "value");
}

static bool is_under(const char *key, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(key, prefix, length) == 0 ||
           (strlen(key) + 1 == length && strncmp(key, prefix, length - 1) == 0);
}

void registry_set(const char *key, json_t *value, unsigned flags, uint64_t owner)
{
    char prefix[128];
    snprintf(prefix, sizeof prefix, "%s/", key);
    const char *other;
    json_t *entry;
    void *next;
    json_object_foreach_safe (world.registry, next, other, entry) {
        if ((flags & RING_REGISTRY_CLEARS) && is_under(other, prefix))
            remove_key(other);
    }
    note_change(key);
    bool pinned = (flags & RING_REGISTRY_PINNED) == RING_REGISTRY_PINNED;
    json_object_set_new(world.registry, key,
                        json_pack("{so sI sb sI}", "value", json_deep_copy(value), "revision",
                                  (json_int_t)world.revision, "pinned", pinned, "owner",
                                  (json_int_t)(flags & RING_REGISTRY_HISTORY ? 0 : owner)));
    json_decref(value);
    if (flags & RING_REGISTRY_SAVED)
        registry_save();
}

void registry_order_growth(struct job *job)
{
    char group[16];
    snprintf(group, sizeof group, "%u", ++job->orders);
    registry_set(record_key(job->number, RECORD_GROW, group).text,
                 json_pack("{s[i]}", "nodes", (int)random_below(world.node_count)),
                 RING_REGISTRY_PINNED, 0);
}

void registry_save(void)
{
    if (world.saved_revision == world.revision)
        return;
    json_decref(world.disk);
    world.disk = json_copy(world.registry);
    world.saved_revision = world.revision;
}

/* Revisions go on, as a later view makes terms do. */
void registry_roll_back(void)
{
    json_decref(world.registry);
    world.registry = json_copy(world.disk);
    world.saved_revision = ++world.revision;
}

static bool mishap(void)
{
    return world.mishaps != 0 && random_below(world.mishaps) == 0;
}

/* Returns 0 if the request gets as far as the ring. Its process may die at any. */
static int begin(struct ring_client *client)
{
    client->dead |= mishap();
    client->closed |= client->dead;
    if (client->closed)
        return RING_ECLOSED;
    return ring_is_working_at(client->node) && !mishap() ? 0 : RING_EFAILED;
}

/* The answer may be lost. */
static int end(int result)
{
    return mishap() ? RING_ETIMEOUT : result;
}

int ring_registry_put_guarded(struct ring_client *client, const char *key, json_t *value,
                              unsigned flags, const char *guard, uint64_t *term)
{
    int result = begin(client);
    const json_t *entry = guard != NULL ? json_object_get(world.registry, guard) : NULL;
    if (result == 0 && guard != NULL && !json_is_true(json_object_get(entry, "pinned")) &&
        unsigned_at(entry, "owner") != client->id)
        result = RING_REGISTRY_ABSENT;
    if (result == 0 && (flags & RING_REGISTRY_IF_ABSENT) && registry_find(key) != NULL)
        result = RING_REGISTRY_TAKEN;
    if (result != 0) {
        json_decref(value);
        return result;
    }
    trace("%s puts %s", client->node->name, key);
    client->since = flags & RING_REGISTRY_HISTORY ? client->since : client->node->since;
    result = end(0);
    registry_set(key, value, result == 0 ? flags : flags & ~(unsigned)RING_REGISTRY_SAVED,
                 client->id);
    if (term != NULL)
        *term = world.revision;
    return result;
}

int ring_registry_put(struct ring_client *client, const char *key, json_t *value, unsigned flags)
{
    return ring_registry_put_guarded(client, key, value, flags, NULL, NULL);
}

int ring_registry_delete(struct ring_client *client, const char *key)
{
    int result = begin(client);
    if (result != 0 || registry_find(key) == NULL)
        return result != 0 ? result : RING_REGISTRY_ABSENT;
    remove_key(key);
    return end(0);
}

int ring_registry_get(struct ring_client *client, const char *key, json_t **value)
{
    int result = begin(client);
    *value = result == 0 ? json_deep_copy(registry_find(key)) : NULL;
    return result == 0 && *value == NULL ? RING_REGISTRY_ABSENT : result;
}

static uint64_t revision_of(const char *prefix)
{
    uint64_t sum = 1;
    const char *key;
    json_t *entry;
    json_object_foreach (world.registry, key, entry) {
        if (is_under(key, prefix))
            sum = sum * 1000003 + unsigned_at(entry, "revision");
    }
    return sum;
}

static json_t *list(const char *prefix)
{
    json_t *entries = json_object(), *entry;
    const char *key;
    json_object_foreach (world.registry, key, entry) {
        if (is_under(key, prefix))
            json_object_set_new(entries, key, json_deep_copy(registry_find(key)));
    }
    return entries;
}

int ring_registry_list(struct ring_client *client, const char *prefix, json_t **entries,
                       uint64_t *revision)
{
    int result = begin(client);
    *entries = result == 0 ? list(prefix) : NULL;
    if (revision != NULL)
        *revision = revision_of(prefix);
    return result;
}

int ring_registry_follow(struct ring_client *client, const char *prefix, json_t **entries,
                         uint64_t *revision, int timeout_ms)
{
    (void)timeout_ms;
    if (client->closed)
        return RING_ECLOSED;
    if (!ring_is_working_at(client->node) || *revision == revision_of(prefix))
        return RING_ETIMEOUT;
    json_decref(*entries);
    *entries = list(prefix);
    *revision = revision_of(prefix);
    return 0;
}

int ring_registry_glance(struct ring_client *client, const char *prefix, json_t **entries,
                         uint64_t *revision)
{
    int result = ring_registry_follow(client, prefix, entries, revision, 0);
    return result == RING_ETIMEOUT ? RING_REGISTRY_ABSENT : result;
}

int ring_registry_count(struct ring_client *client, const char *key, uint64_t *number)
{
    (void)key;
    *number = ++world.next_id;
    return begin(client);
}

int ring_members_get(struct ring_client *client, int timeout_ms, struct ring_members **out)
{
    (void)timeout_ms;
    *out = NULL;
    if (client->closed)
        return RING_ECLOSED;
    struct ring_members *members =
        must(calloc(1, sizeof *members + NODES_MAX * sizeof(struct ring_member)));
    struct ring_member *each = (void *)(members + 1);
    *members = (struct ring_members){ .quorate = world.quorate && client->node->member,
                                      .rank = client->node->rank,
                                      .members = each };
    for (const struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        if (node->member)
            each[members->count++] = (struct ring_member){ node->rank, node->name, "", "" };
    }
    *out = members;
    return 0;
}

void ring_members_destroy(struct ring_members *members)
{
    free(members);
}

const struct ring_member *ring_members_find(const struct ring_members *members, int rank)
{
    size_t i = 0;
    while (i < members->count && members->members[i].rank != rank)
        i++;
    return i < members->count ? &members->members[i] : NULL;
}

bool ring_members_know(const struct ring_members *members, int rank)
{
    (void)members;
    return !world.nodes[rank].evicted;
}

bool ring_failure_may_pass(const struct ring_client *client, int result)
{
    (void)client;
    return result < 0;
}

void ring_interrupt(struct ring_client *client)
{
    client->closed = true;
}

const char *ring_error_text(void)
{
    return "the ring is out of reach";
}

/* Only a process of a job asks for a tether. */
int ring_request_fds(struct ring_client *client, const struct request *request, int timeout_ms,
                     json_t **reply, int *fds, size_t fd_count)
{
    require(false, "request %d of client %ju is not modelled", request->op, (uintmax_t)client->id);
    (void)timeout_ms;
    (void)reply;
    memset(fds, -1, fd_count * sizeof *fds);
    return RING_EFAILED;
}
