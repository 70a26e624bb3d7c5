/* The model of the ring and its registry, and the host of each daemon's warden and dealer. */
#include "lib/base/alloc.h"
#include "queuesim/world.h"

struct world world;
struct totals totals;

bool ring_works_at(const struct node *node)
{
    return world.quorate && node->in && node->daemon && !node->cut && !node->restarted;
}

void ring_note_fault(void)
{
    if (world.settle_ms == 0)
        world.settle_ms = world.now_ms + 50 + random_below(1000);
    for (unsigned i = 0; i < world.job_count; i++)
        world.jobs[i].harmed |= world.jobs[i].submitted;
}

static void apply(json_t *entries, const json_t *change)
{
    const char *key = json_string_value(json_array_get(change, 0));
    if (json_is_null(json_array_get(change, 1)))
        json_object_del(entries, key);
    else
        json_object_set(entries, key, json_array_get(change, 1));
}

static void change(const char *key, json_t *entry)
{
    json_array_append_new(world.log, json_pack("[so?]", key, entry));
    apply(world.entries, json_array_get(world.log, json_array_size(world.log) - 1));
}

json_t *registry_value(const char *key)
{
    return json_object_get(json_object_get(world.entries, key), "value");
}

/* Takes the reference to `value`. */
void registry_put(const char *key, json_t *value, enum record_keeping keeping, int owner)
{
    change(key, json_pack("{so sI sb si}", "value", value, "revision",
                          (json_int_t)json_array_size(world.log) + 1, "pinned",
                          keeping == KEEPING_NOTE || keeping == KEEPING_PINNED, "owner",
                          keeping == KEEPING_OWNED ? owner : -1));
    const char *other;
    json_t *entry;
    void *next;
    json_object_foreach_safe (keeping == KEEPING_LAST ? world.entries : NULL, next, other, entry) {
        if (strncmp(other, key, strlen(key)) == 0 && other[strlen(key)] == '/')
            change(other, NULL);
    }
}

void registry_save(void)
{
    world.saved = json_array_size(world.log);
}

static bool may_touch(const json_t *entry, int rank)
{
    return number_at(entry, "owner") == -1 ? json_is_true(json_object_get(entry, "pinned"))
                                           : entry != NULL && number_at(entry, "owner") == rank;
}

static void perform(int rank, const json_t *operation)
{
    const char *key = text_at(operation, "key"), *guard = text_at(operation, "guard");
    const json_t *old = json_object_get(world.entries, key);
    if (json_object_get(operation, "value") == NULL)
        change(key, NULL);
    else if ((guard[0] == '\0' || may_touch(json_object_get(world.entries, guard), rank)) &&
             (old == NULL || number_at(old, "owner") == -1 || number_at(old, "owner") == rank))
        registry_put(key, json_incref(json_object_get(operation, "value")),
                     (enum record_keeping)number_at(operation, "keeping"), rank);
}

static json_t *find(void *context, const char *key)
{
    const struct node *node = context;
    return json_deep_copy(json_object_get(json_object_get(node->copy, key), "value"));
}

static uint64_t revision_of(void *context, const char *key)
{
    const struct node *node = context;
    return unsigned_at(json_object_get(node->copy, key), "revision");
}

static bool is_saved(void *context, uint64_t revision)
{
    (void)context;
    return revision <= world.saved;
}

static void put(void *context, const char *key, const json_t *value, enum record_keeping keeping,
                const char *guard)
{
    const struct node *node = context;
    json_array_append_new(node->outbox,
                          json_pack("{ss so* si ss*}", "key", key, "value", json_deep_copy(value),
                                    "keeping", keeping, "guard", guard));
}

static void remove_key(void *context, const char *key)
{
    put(context, key, NULL, KEEPING_OWNED, NULL);
}

static void note_change(struct node *node, const char *key)
{
    if (record_job_of_key(key) != 0)
        warden_note_job(&node->warden, record_job_of_key(key));
    dealer_note_change(&node->dealer, key);
}

static void list(void *context)
{
    for (unsigned i = 0; i < world.job_count; i++)
        note_change(context, record_key(world.jobs[i].number, "", "").text);
}

static json_t *date(void *context)
{
    (void)context;
    return json_sprintf("%" PRIu64, world.now_ms);
}

static void tell(void *context, const char *site, enum warden_word word, const json_t *detail)
{
    (void)context;
    agent_hear(agent_find(site), word, detail);
}

static bool coordinate(void *context, uint64_t job)
{
    (void)context;
    (void)job;
    return true;
}

static bool start(void *context, const json_t *grant)
{
    if (random_below(20) == 0)
        return false;
    agent_create(context, grant);
    return true;
}

void daemon_stop(struct node *node)
{
    warden_clear(&node->warden);
    dealer_clear(&node->dealer);
    node->daemon = false;
    node->restarted = true;
}

void daemon_start(struct node *node)
{
    node->warden = (struct warden){ .host = { node, find, revision_of, is_saved, tell, coordinate,
                                              start, put } };
    node->dealer = (struct dealer){ .host = { node, find, put, remove_key, list, date } };
    node->daemon = true;
    node->view = 0;
    struct agent *agent;
    LIST_FOREACH (agent, &world.agents, link) {
        if (agent->node != node)
            continue;
        warden_add_site(&node->warden, text_at(agent->grant, "id"));
        json_decref(agent->reported);
        agent->reported = NULL;
    }
}

static void send_some(struct node *node, size_t count)
{
    for (; count > 0 && json_array_size(node->outbox) > 0; count--) {
        perform(node->member.rank, json_array_get(node->outbox, 0));
        json_array_remove(node->outbox, 0);
    }
}

static void catch_up(struct node *node, size_t count)
{
    for (; count > 0 && node->applied < json_array_size(world.log); count--) {
        const json_t *next = json_array_get(world.log, node->applied++);
        apply(node->copy, next);
        note_change(node, json_string_value(json_array_get(next, 0)));
    }
}

/* Of what a node had sent when it went, the first part may have got through. */
static void exclude(struct node *node)
{
    send_some(node, node->in && world.quorate ? random_below(4) : 0);
    json_array_clear(node->outbox);
    if (number_at(json_object_get(world.entries, RECORD_DEALER), "owner") == node->member.rank &&
        registry_value(RECORD_DEALER) != NULL)
        change(RECORD_DEALER, NULL);
}

static void settle(void)
{
    unsigned members = 0, known = 0;
    for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        bool in = node->daemon && !node->cut && !node->evicted;
        if (!in || !node->in || node->restarted)
            exclude(node);
        node->in = in;
        node->restarted = false;
        members += in;
        known += !node->evicted;
    }
    world.quorate = 2 * members > known;
    world.view++;
    world.settle_ms = 0;
    trace("view %" PRIu64 " has %u of %u", world.view, members, known);
}

static void step_daemon(struct node *node)
{
    struct ring_member nodes[MACHINES_MAX];
    struct warden_ring ring = { node->member.rank, .nodes = nodes };
    for (int absent = 0; absent < 2; absent++) {
        ring.count = ring.known;
        for (unsigned i = 0; i < world.node_count; i++) {
            if (!world.nodes[i].evicted && world.nodes[i].in != absent)
                nodes[ring.known++] = world.nodes[i].member;
        }
    }
    if (node->view != world.view) {
        node->view = world.view;
        catch_up(node, SIZE_MAX);
        list(node);
        warden_note_view(&node->warden);
        dealer_note_view(&node->dealer);
    }
    catch_up(node, random_below(4) == 0 ? random_below(3) : SIZE_MAX);
    warden_step(&node->warden, world.now_ms, &ring);
    dealer_step(&node->dealer, world.now_ms, &ring);
    node->heard_ms = world.now_ms;
}

/* A member that has failed holds up all messages until it is out of the view. */
void ring_step(void)
{
    if (world.settle_ms != 0 && world.now_ms >= world.settle_ms)
        settle();
    for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        if (ring_works_at(node) && world.settle_ms == 0)
            send_some(node, random_below(3) == 0 ? random_below(3) : SIZE_MAX);
        if (ring_works_at(node))
            step_daemon(node);
    }
    if (world.quorate && world.settle_ms == 0 && random_below(world.slowness) == 0)
        registry_save();
}

void ring_cut_power(void)
{
    size_t kept = world.saved + random_below(json_array_size(world.log) - world.saved + 1);
    trace("the power is cut, and %zu of %zu changes are kept", kept, json_array_size(world.log));
    while (json_array_size(world.log) > kept)
        json_array_remove(world.log, json_array_size(world.log) - 1);
    json_object_clear(world.entries);
    for (size_t i = 0; i < kept; i++)
        apply(world.entries, json_array_get(world.log, i));
    world.quorate = false;
    for (struct node *node = world.nodes; node < world.nodes + world.node_count; node++) {
        json_object_clear(node->copy);
        node->applied = 0;
    }
}
