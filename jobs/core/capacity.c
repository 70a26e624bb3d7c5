/* What the members offer to the queue, and what is used. */
#include "jobs/core/capacity.h"

#include "jobs/core/plan.h"
#include "lib/base/util.h"

struct needs needs_of(const json_t *record)
{
    const json_t *json = json_object_get(record, "needs");
    uint64_t time_ms = unsigned_at(json, "time_ms");
    return (struct needs){
        .json = json,
        .processes = MAX(unsigned_at(json, "processes"), 1UL),
        .each = { MAX(unsigned_at(json, "cores"), 1UL), unsigned_at(json, "gpus"),
                  unsigned_at(json, "memory") },
        .brief = time_ms != 0 && time_ms <= CAPACITY_BRIEF_MS,
    };
}

static void add(struct amount *sum, struct amount each, uint64_t count)
{
    sum->slots += each.slots * count;
    sum->gpus += each.gpus * count;
    sum->memory += each.memory * count;
}

static struct amount less(struct amount a, struct amount b)
{
    return (struct amount){ a.slots - MIN(a.slots, b.slots), a.gpus - MIN(a.gpus, b.gpus),
                            a.memory - MIN(a.memory, b.memory) };
}

void capacity_open(struct capacity *capacity, const struct ring_member *members, size_t count,
                   const struct record_source *source)
{
    *capacity = (struct capacity){ count, must(calloc(count + 1, sizeof *capacity->nodes)) };
    for (size_t i = 0; i < count; i++) {
        struct capacity_node *node = &capacity->nodes[i];
        node->member = &members[i];
        node->machine = source->find(source->context, record_machine_key(members[i].rank).text);
        node->drain = record_drain(source, members[i].rank);
        node->disk_is_full = json_is_true(json_object_get(node->machine, "full_disk"));
        node->offer = (struct amount){
            MIN(unsigned_at(node->machine, "slots"), (uint64_t)OFFER_SLOTS_MAX),
            MIN(unsigned_at(node->machine, "gpus"), (uint64_t)OFFER_GPUS_MAX),
            unsigned_at(node->machine, "memory"),
        };
    }
}

void capacity_close(struct capacity *capacity)
{
    for (size_t i = 0; i < capacity->count; i++) {
        json_decref(capacity->nodes[i].machine);
        json_decref(capacity->nodes[i].drain);
    }
    free(capacity->nodes);
}

static struct capacity_node *node_at(const struct capacity *capacity, json_int_t rank)
{
    for (size_t i = 0; i < capacity->count; i++) {
        if (capacity->nodes[i].member->rank == rank)
            return &capacity->nodes[i];
    }
    return NULL;
}

static void mark(uint64_t *bits, size_t bound, const json_t *numbers)
{
    size_t i;
    const json_t *item;
    json_array_foreach (numbers, i, item) {
        size_t number = (size_t)json_integer_value(item);
        if (number < bound)
            bits[number / 64] |= 1ULL << number % 64;
    }
}

static void use(struct capacity_node *node, const struct needs *needs, const json_t *site,
                uint64_t count)
{
    const json_t *slots = json_object_get(site, "slots"), *gpus = json_object_get(site, "gpus");
    add(&node->used, needs->each, count);
    if (!needs->brief)
        add(&node->lasting, needs->each, count);
    if (slots == NULL)
        add(&node->load, needs->each, count);
    mark(node->slots_taken, OFFER_SLOTS_MAX, slots);
    mark(&node->gpus_taken, OFFER_GPUS_MAX, gpus);
}

/* What exec and scatter start is not taken to be work for a core. */
void capacity_add_job(struct capacity *capacity, const json_t *record)
{
    if (!record_is_running(record) || plan_kind_of(record) != JOB_RUN)
        return;
    const struct needs needs = needs_of(record);
    uint64_t *counts = plan_count_by_site(record);
    size_t i;
    const json_t *site;
    json_array_foreach (record_sites(record), i, site) {
        struct capacity_node *node = node_at(capacity, number_at(site, "rank"));
        if (node != NULL && record_site_is_open(site))
            use(node, &needs, site, record_is_sweep(record) ? 1 : counts[i]);
    }
    free(counts);
}

static size_t count_rank(const struct needs *needs, const char *list,
                         const struct capacity_node *node)
{
    size_t i, count = 0;
    const json_t *item;
    json_array_foreach (json_object_get(needs->json, list), i, item)
        count += json_integer_value(item) == node->member->rank;
    return count;
}

bool capacity_has_labels(const struct capacity_node *node, const json_t *labels)
{
    const json_t *own = json_object_get(node->machine, "labels"), *label;
    size_t i;
    json_array_foreach (labels, i, label) {
        if (index_in(own, label) == json_array_size(own))
            return false;
    }
    return true;
}

/* The most processes that the job wants on a node. */
static uint64_t allowance(const struct capacity_node *node, const struct needs *needs)
{
    if (!capacity_has_labels(node, json_object_get(needs->json, "labels")))
        return 0;
    if (json_object_get(needs->json, "places") != NULL)
        return count_rank(needs, "places", node);
    bool chosen =
        json_object_get(needs->json, "only") == NULL || count_rank(needs, "only", node) > 0;
    return chosen && count_rank(needs, "avoid", node) == 0 ? needs->processes : 0;
}

static struct amount room_on(const struct capacity_node *node, bool brief, enum room room)
{
    if (room != ROOM_EVER && (node->drain != NULL || node->disk_is_full))
        return (struct amount){ 0 };
    switch (room) {
    case ROOM_UNRESERVED:
        return less(node->offer, node->reserved);
    case ROOM_SOON:
        return less(less(node->offer, node->reserved), node->lasting);
    case ROOM_FREE:
        return less(node->offer, node->used);
    case ROOM_OPEN:
        return less(less(node->offer, node->used), brief ? node->firm : node->reserved);
    default:
        return node->offer;
    }
}

struct amount capacity_sum(const struct capacity *capacity, const struct needs *needs,
                           enum room room)
{
    struct amount sum = { 0 };
    for (size_t i = 0; i < capacity->count; i++) {
        if (needs == NULL || allowance(&capacity->nodes[i], needs) > 0)
            add(&sum, room_on(&capacity->nodes[i], needs != NULL && needs->brief, room), 1);
    }
    return sum;
}

static uint64_t processes_in(const struct capacity_node *node, const struct needs *needs,
                             enum room room)
{
    struct amount there = room_on(node, needs->brief, room);
    uint64_t count = there.slots / needs->each.slots;
    if (needs->each.gpus != 0)
        count = MIN(count, there.gpus / needs->each.gpus);
    if (needs->each.memory != 0)
        count = MIN(count, there.memory / needs->each.memory);
    return count > 0 ? MIN(count, allowance(node, needs)) : 0;
}

/* Add to the counts, on the nodes with the most open slots first: that spreads single processes,
 * and keeps a job on few nodes. Returns how many are left over. */
static uint64_t place(struct capacity *capacity, const struct needs *needs, enum room room,
                      uint64_t left)
{
    while (left > 0) {
        struct capacity_node *best = NULL;
        for (struct capacity_node *node = capacity->nodes; node < capacity->nodes + capacity->count;
             node++) {
            if ((best == NULL || room_on(node, needs->brief, ROOM_OPEN).slots >
                                     room_on(best, needs->brief, ROOM_OPEN).slots) &&
                processes_in(node, needs, room) > node->count)
                best = node;
        }
        if (best == NULL)
            break;
        uint64_t more = MIN(left, processes_in(best, needs, room) - best->count);
        best->count += more;
        left -= more;
    }
    return left;
}

static void clear_counts(struct capacity *capacity)
{
    for (size_t i = 0; i < capacity->count; i++)
        capacity->nodes[i].count = 0;
}

bool capacity_fit(struct capacity *capacity, const struct needs *needs, enum room room)
{
    clear_counts(capacity);
    return place(capacity, needs, room, needs->processes) == 0;
}

/* It reserves all that is open, so that it starts as soon as enough has come free anywhere. Once
 * only brief work is in its way, no more of that is let in. */
bool capacity_reserve(struct capacity *capacity, const struct needs *needs)
{
    struct needs lasting = *needs;
    lasting.brief = false;
    bool firm = capacity_fit(capacity, &lasting, ROOM_SOON);
    clear_counts(capacity);
    uint64_t left = place(capacity, &lasting, ROOM_OPEN, needs->processes);
    left = place(capacity, &lasting, firm ? ROOM_SOON : ROOM_UNRESERVED, left);
    struct amount rest = capacity_sum(capacity, needs, ROOM_UNRESERVED);
    if (rest.slots == 0 || (needs->each.gpus > 0 && rest.gpus == 0) ||
        (needs->each.memory > 0 && rest.memory == 0) ||
        place(capacity, &lasting, ROOM_OFFERED, left) > 0)
        return false;
    for (struct capacity_node *node = capacity->nodes; node < capacity->nodes + capacity->count;
         node++) {
        add(&node->reserved, needs->each, node->count);
        add(&node->firm, needs->each, firm ? node->count : 0);
    }
    return true;
}

/* Below 0 if the process fits, and the lower the better. */
static double crowding(const struct capacity_node *node, const struct needs *needs)
{
    if (processes_in(node, needs, ROOM_FREE) > 0)
        return -(double)room_on(node, false, ROOM_FREE).slots;
    double slots = (double)(node->used.slots + needs->each.slots);
    uint64_t offered = room_on(node, false, ROOM_OFFERED).slots;
    return offered > 0 ? slots / (double)offered : UINT32_MAX + slots;
}

struct capacity_node *capacity_find_refuge(const struct capacity *capacity,
                                           const struct needs *needs)
{
    struct capacity_node *best = NULL;
    for (struct capacity_node *node = capacity->nodes; node < capacity->nodes + capacity->count;
         node++) {
        if (allowance(node, needs) > 0 && node->offer.gpus >= needs->each.gpus &&
            (best == NULL || crowding(node, needs) < crowding(best, needs)))
            best = node;
    }
    return best;
}

void capacity_add_process(struct capacity_node *node, const struct needs *needs)
{
    use(node, needs, NULL, 1);
}

/* The lowest numbers that are not taken, after `skip` such. */
static json_t *choose(const uint64_t *taken, uint64_t bound, uint64_t skip, uint64_t count)
{
    json_t *numbers = must(json_array());
    for (uint64_t number = 0; number < bound && json_array_size(numbers) < count; number++) {
        if (taken[number / 64] & 1ULL << number % 64)
            continue;
        if (skip > 0)
            skip--;
        else
            json_array_append_new(numbers, json_integer((json_int_t)number));
    }
    return numbers;
}

/* The first that are free are left to what "ringctl run" has started, which takes them from 0. */
json_t *capacity_take(struct capacity_node *node, const struct needs *needs)
{
    json_t *site = must(json_pack("{si ss so}", "rank", node->member->rank, "node",
                                  node->member->name, "slots",
                                  choose(node->slots_taken, node->offer.slots, node->load.slots,
                                         needs->each.slots * node->count)));
    if (needs->each.gpus > 0)
        json_object_set_new(site, "gpus",
                            choose(&node->gpus_taken, node->offer.gpus, node->load.gpus,
                                   needs->each.gpus * node->count));
    use(node, needs, site, node->count);
    return site;
}
