/* Where the ranks of a job's next attempt go, and its spare site. */
#include "jobs/coordinator/refuge.h"

#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

/* Where a job was first placed does not bind it. */
static bool open_refuge(struct refuge *refuge, struct worlds *worlds)
{
    const json_t *needs = json_object_get(worlds->recorder->record, "needs");
    *refuge =
        (struct refuge){ .worlds = worlds, .members = recorder_get_members(worlds->recorder) };
    refuge->needs = must(needs != NULL ? json_deep_copy(needs) : json_object());
    json_object_del(refuge->needs, "only");
    json_object_del(refuge->needs, "places");
    json_object_update_missing_new(refuge->needs, json_pack("{s[]}", "avoid"));
    return refuge->members != NULL;
}

void refuge_close(struct refuge *refuge)
{
    capacity_close(&refuge->capacity);
    placement_clear(&refuge->placement);
    ring_members_destroy(refuge->members);
    json_decref(refuge->needs);
}

static struct needs needs_here(const struct refuge *refuge)
{
    struct needs needs = needs_of(refuge->worlds->recorder->record);
    needs.json = refuge->needs;
    return needs;
}

static void add_process(struct refuge *refuge, const struct ring_member *node)
{
    const struct needs needs = needs_here(refuge);
    capacity_add_process(&refuge->capacity.nodes[node - refuge->members->members], &needs);
}

static void survey(struct refuge *refuge)
{
    static const char *const prefixes[] = { RECORD_MACHINES, RECORD_DRAINS, "job/" };
    struct recorder *recorder = refuge->worlds->recorder;
    json_t *entries = must(json_object()), *found;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (recorder_check(recorder,
                           ring_registry_list(recorder->client, prefixes[i], &found, NULL)) == 0)
            json_object_update_new(entries, found);
    }
    const struct record_source source = record_source_of(0, entries);
    capacity_open(&refuge->capacity, refuge->members->members, refuge->members->count, &source);
    const char *key;
    json_object_foreach (entries, key, found) {
        if (record_number(found) != recorder->job)
            capacity_add_job(&refuge->capacity, found);
    }
    json_decref(entries);
    for (size_t rank = 0; rank < refuge->placement.count; rank++) {
        if (refuge->placement.nodes[rank] != NULL)
            add_process(refuge, refuge->placement.nodes[rank]);
    }
}

static void avoid(struct refuge *refuge, int rank)
{
    json_array_append_new(json_object_get(refuge->needs, "avoid"), json_integer(rank));
}

/* Returns whether the node has a site now. One that cannot have one is avoided. */
static bool furnish(struct refuge *refuge, const struct ring_member *node, struct error *error)
{
    struct worlds *worlds = refuge->worlds;
    if (shape_find_site(&worlds->life->shape, node->rank) != NULL)
        return true;
    if (!worlds->recorder->resigned && worlds_make_sites(worlds, &node, 1, error) == 0)
        return true;
    avoid(refuge, node->rank);
    refuge->refused = true;
    return false;
}

static const struct ring_member *choose(struct refuge *refuge, struct error *error)
{
    if (refuge->capacity.nodes == NULL)
        survey(refuge);
    const struct needs needs = needs_here(refuge);
    const struct capacity_node *node;
    while ((node = capacity_find_refuge(&refuge->capacity, &needs)) != NULL &&
           !furnish(refuge, node->member, error))
        continue;
    return node != NULL ? node->member : NULL;
}

static const struct ring_member *keep_node(struct refuge *refuge, const struct job_site *site,
                                           struct error *error)
{
    const struct ring_member *node = ring_members_find(refuge->members, site->rank);
    const json_t *avoided = json_object_get(refuge->needs, "avoid");
    json_t *rank = must(json_integer(site->rank));
    bool has_refused = site->stopping && index_in(avoided, rank) < json_array_size(avoided);
    json_decref(rank);
    return node != NULL && !has_refused && furnish(refuge, node, error) ? node : NULL;
}

static enum refuge_result give_up(const struct refuge *refuge)
{
    return refuge->refused && !refuge->worlds->recorder->resigned ? REFUGE_REFUSED : REFUGE_NONE;
}

enum refuge_result refuge_place(struct refuge *refuge, struct worlds *worlds, struct error *error)
{
    const struct table *carried = &worlds->life->carried;
    struct placement *placement = &refuge->placement;
    bool follows = json_object_get(worlds->recorder->plan, "followed") != NULL;
    error_set(error, "no member has its labels and GPUs; see \"ringctl nodes\"");
    if (!open_refuge(refuge, worlds))
        return REFUGE_NONE;
    placement->nodes = must(calloc(carried->count, sizeof(const struct ring_member *)));
    for (size_t rank = 0; rank < carried->count; rank++) {
        const struct ring_member *node = keep_node(refuge, carried->items[rank], error);
        if (node != NULL || !follows)
            placement->nodes[placement->count++] = node;
    }
    placement->count = MAX(placement->count, 1UL);
    for (size_t rank = 0; rank < placement->count; rank++) {
        if (placement->nodes[rank] != NULL)
            continue;
        placement->nodes[rank] = choose(refuge, error);
        if (placement->nodes[rank] == NULL) {
            error_wrap(error, "waits for a node to start again on");
            return give_up(refuge);
        }
        add_process(refuge, placement->nodes[rank]);
    }
    return REFUGE_FOUND;
}

/* It is best on a node that could run the job, but any will hold its copies. */
enum refuge_result refuge_make_spare(struct worlds *worlds, const struct job_site *only,
                                     struct error *error)
{
    struct refuge refuge;
    bool has_others = open_refuge(&refuge, worlds) && refuge.members->count > 1;
    avoid(&refuge, only->rank);
    bool made = has_others && choose(&refuge, error) != NULL;
    for (size_t i = 0; has_others && !made && i < refuge.members->count; i++) {
        const struct ring_member *node = &refuge.members->members[i];
        made = node->rank != only->rank && furnish(&refuge, node, error);
    }
    if (made)
        recorder_write(worlds->recorder, worlds->life, RING_REGISTRY_SAVED);
    else if (has_others)
        error_wrap(error, "would not outlive %s, since no other node takes its copies", only->name);
    enum refuge_result result = made ? REFUGE_FOUND : give_up(&refuge);
    refuge_close(&refuge);
    return result;
}
