/* Choosing a job's nodes. */
#include "ctl/job/nodes.h"

#include "ctl/ctl.h"
#include "jobs/core/plan.h"
#include "lib/base/util.h"

/* The members, and after them the nodes that a status calls absent. Borrows the texts of both. */
static struct ring_member *list_known(const struct ring_members *members, const json_t *absent)
{
    struct ring_member *known =
        must(calloc(members->count + json_array_size(absent), sizeof *known));
    memcpy(known, members->members, members->count * sizeof *known);
    size_t i;
    const json_t *node;
    json_array_foreach (absent, i, node)
        known[members->count + i] =
            (struct ring_member){ (int)number_at(node, "rank"), text_at(node, "name"),
                                  text_at(node, "address"), "" };
    return known;
}

/* Add to `present` a SET of those that `set` chooses and that are members, and name the rest. */
static int sort_out(struct ring_client *client, const struct ring_members *members, const char *set,
                    struct bytes *present, struct error *down, struct error *error)
{
    json_t *status;
    if (ring_request(client, REQUEST(REQUEST_STATUS), CTL_REQUEST_TIMEOUT_MS, &status) < 0)
        return error_set(error, "%s", ring_error_text());
    const json_t *absent = json_object_get(status, "absent");
    struct ring_member *nodes = list_known(members, absent);
    struct ring_members known = *members;
    known.members = nodes;
    known.count += json_array_size(absent);
    struct placement chosen;
    int result = placement_deal(&known, set, 0, &chosen, error);
    for (size_t i = 0; i < chosen.count; i++) {
        const struct ring_member *node = chosen.nodes[i];
        if (node < nodes + members->count) {
            fields_add(present, "%d", node->rank);
            present->data[present->size - 1] = ',';
        } else if (ring_members_find(members, node->rank) == NULL) {
            error_append(down, "%s%s", down->text[0] != '\0' ? ", " : "", node->name);
        }
    }
    bytes_append(present, "", 1);
    placement_clear(&chosen);
    free(nodes);
    json_decref(status);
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

int nodes_deal(struct ring_client *client, const struct ring_members *members,
               struct job_spec *spec, size_t count, struct placement *out, struct error *error)
{
    *out = (struct placement){ 0 };
    const char *set = spec->nodes;
    bool excludes = set != NULL && strchr(set, PLACEMENT_EXCLUSION) != NULL;
    struct bytes present = { 0 };
    struct error down = { "" };
    int result = 0;
    if (excludes || spec->kind == JOB_EXEC)
        result = sort_out(client, members, set, &present, &down, error);
    set = excludes ? present.data : set;
    if (result == 0 || !excludes)
        result = placement_deal(members, set, count, out, error);
    if (result == 0 && down.text[0] != '\0')
        ctl_fail("warning: left out, since not in the ring now: %s", down.text);
    if (result == 0 && set != NULL && spec->kind == JOB_RUN)
        spec->hosts = describe_hosts(members, set);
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
