/* Choosing a job's nodes. */
#include "ctl/job/nodes.h"

#include "ctl/ctl.h"
#include "jobs/core/plan.h"
#include "lib/base/util.h"

/* Add to `present` a SET of those that `set` chooses and that are members, and name the rest. */
static int sort_out(const struct ring_members *members, const char *set, struct bytes *present,
                    struct error *down, struct error *error)
{
    const struct ring_members known = ring_members_all(members);
    struct placement chosen;
    int result = placement_deal(&known, set, 0, &chosen, error);
    for (size_t i = 0; i < chosen.count; i++) {
        const struct ring_member *node = chosen.nodes[i];
        if (node < members->members + members->count) {
            fields_add(present, "%d", node->rank);
            present->data[present->size - 1] = ',';
        } else if (ring_members_find(members, node->rank) == NULL) {
            error_append(down, "%s%s", down->text[0] != '\0' ? ", " : "", node->name);
        }
    }
    bytes_append(present, "", 1);
    placement_clear(&chosen);
    return result;
}

static json_t *describe_hosts(const struct ring_members *members, const char *set)
{
    struct placement each;
    struct error error;
    json_t *hosts = must(json_array());
    placement_deal(members, set, 0, &each, &error);
    for (size_t i = 0; i < each.count; i++)
        plan_add_host(hosts, each.nodes[i]->rank, 1, 0);
    placement_clear(&each);
    return hosts;
}

json_t *nodes_left_out(const struct ring_members *members, const char *set)
{
    bool only_excludes = set[0] == PLACEMENT_EXCLUSION;
    for (const char *comma = set; only_excludes && (comma = strchr(comma + 1, ',')) != NULL;)
        only_excludes = comma[1] == PLACEMENT_EXCLUSION;
    const struct ring_members known = ring_members_all(members);
    struct placement chosen;
    struct error error;
    if (!only_excludes || placement_deal(&known, set, 0, &chosen, &error) < 0)
        return NULL;
    json_t *ranks = must(json_array());
    for (size_t i = 0, next = 0; i < known.count; i++) {
        if (next < chosen.count && chosen.nodes[next] == &known.members[i])
            next++;
        else
            json_array_append_new(ranks, json_integer(known.members[i].rank));
    }
    placement_clear(&chosen);
    return ranks;
}

int nodes_deal(const struct ring_members *members, struct job_spec *spec, size_t count,
               struct placement *out, struct error *error)
{
    *out = (struct placement){ 0 };
    const char *set = spec->nodes;
    bool excludes = set != NULL && strchr(set, PLACEMENT_EXCLUSION) != NULL;
    struct bytes present = { 0 };
    struct error down = { "" };
    int result = 0;
    if (excludes || spec->kind == JOB_EXEC)
        result = sort_out(members, set, &present, &down, error);
    set = excludes ? present.data : set;
    if (result == 0 || !excludes)
        result = placement_deal(members, set, count, out, error);
    if (result == 0 && down.text[0] != '\0')
        ctl_fail("warning: left out, since not in the ring now: %s", down.text);
    if (result == 0 && set != NULL && spec->kind == JOB_RUN)
        spec->hosts = describe_hosts(members, set);
    if (result == 0 && excludes && spec->limits.restarts > 0)
        spec->avoided = nodes_left_out(members, spec->nodes);
    bytes_clear(&present);
    return result;
}

int nodes_fill(const struct ring_members *members, struct job_spec *spec,
               const struct hostfile *file, size_t count, struct placement *out,
               struct error *error)
{
    if (placement_by_hostfile(members, file, count, out, error) < 0)
        return -1;
    spec->hosts = plan_hosts(members, file);
    size_t slots = 0;
    for (size_t i = 0; i < file->count; i++)
        slots += file->hosts[i].slots;
    if (spec->universe == 0)
        spec->universe = MAX(slots, out->count);
    return 0;
}
