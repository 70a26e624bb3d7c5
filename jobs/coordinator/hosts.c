/* The hosts that a job was given. */
#include "jobs/coordinator/hosts.h"

#include <strings.h>

#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

/* A new reference to them. */
static json_t *given(const struct recorder *recorder, const struct ring_members *members)
{
    json_t *hosts = json_object_get(recorder->plan, "hosts");
    if (hosts != NULL)
        return json_incref(hosts);
    hosts = must(json_array());
    for (size_t i = 0; i < members->count; i++)
        plan_add_host(hosts, members->members[i].rank, 1, 0);
    return hosts;
}

size_t *hosts_count_loads(const struct job_shape *shape, const struct ring_members *members)
{
    size_t *loads = must(calloc(members->count + 1, sizeof *loads));
    for (size_t i = 0; i < shape->sites.count; i++) {
        const struct job_site *site = shape->sites.items[i];
        const struct ring_member *member = ring_members_find(members, site->rank);
        if (member != NULL)
            loads[member - members->members] += site->running;
    }
    return loads;
}

/* The first of those that have had the fewest whole turns, or NULL. */
static const struct ring_member *next_host(const json_t *hosts, const struct ring_members *members,
                                           const size_t *loads)
{
    const struct ring_member *best = NULL;
    size_t i, fewest = SIZE_MAX;
    const json_t *host;
    json_array_foreach (hosts, i, host) {
        const struct ring_member *member = ring_members_find(members, (int)number_at(host, "rank"));
        if (member == NULL)
            continue;
        size_t load = loads[member - members->members], most = unsigned_at(host, "max_slots");
        size_t turns = load / MAX(unsigned_at(host, "slots"), (uint64_t)1);
        if (turns < fewest && (most == 0 || load < most)) {
            fewest = turns;
            best = member;
        }
    }
    return best;
}

int hosts_place(const struct recorder *recorder, const struct ring_members *members, size_t *loads,
                size_t count, struct placement *out, struct error *error)
{
    json_t *hosts = given(recorder, members);
    out->nodes = must(calloc(count, sizeof(const struct ring_member *)));
    for (const struct ring_member *member;
         out->count < count && (member = next_host(hosts, members, loads)) != NULL;) {
        out->nodes[out->count++] = member;
        loads[member - members->members]++;
    }
    json_decref(hosts);
    return out->count == count ? 0
                               : error_set(error, "the job's hosts have left, or are at their "
                                                  "max_slots; set the info key \"host\"");
}

void hosts_add(struct recorder *recorder, const struct ring_members *members,
               const struct hostfile *list)
{
    json_t *hosts = json_object_get(recorder->plan, "hosts"), *added = plan_hosts(members, list);
    size_t i;
    json_t *host;
    json_array_foreach (added, i, host) {
        if (hosts != NULL && plan_find_host(hosts, (int)number_at(host, "rank")) == NULL)
            json_array_append(hosts, host);
    }
    json_decref(added);
}

/* What each node's daemon has said of its machine. NULL on failure. */
static json_t *list_machines(struct recorder *recorder)
{
    json_t *machines;
    recorder_check(recorder,
                   ring_registry_list(recorder->client, RECORD_MACHINES, &machines, NULL));
    return machines;
}

static const json_t *machine_of(const json_t *machines, int rank)
{
    return json_object_get(machines, record_machine_key(rank).text);
}

/* Open MPI leaves out the domain. */
static bool is_called(const json_t *machine, const char *name)
{
    const char *host = text_at(machine, "host");
    size_t length = strlen(name);
    return strncasecmp(host, name, length) == 0 && (host[length] == '\0' || host[length] == '.');
}

static const char *node_called(const json_t *machines, const struct ring_members *members, int near,
                               const char *name)
{
    const char *found = NULL;
    size_t count = 0;
    for (const struct ring_member *member = members->members;
         member < members->members + members->count; member++) {
        if (!is_called(machine_of(machines, member->rank), name))
            continue;
        if (member->rank == near)
            return member->name;
        found = member->name;
        count++;
    }
    return count == 1 ? found : NULL;
}

void hosts_rename(struct recorder *recorder, const struct ring_members *members, int near,
                  struct hostfile *list)
{
    json_t *machines = NULL;
    for (struct hostfile_host *host = list->hosts; host < list->hosts + list->count; host++) {
        size_t index;
        struct error error;
        if (placement_find(members, host->name, &index, &error) == 0)
            continue;
        if (machines == NULL)
            machines = list_machines(recorder);
        const char *node = node_called(machines, members, near, host->name);
        if (node == NULL)
            break;
        text_copy(host->name, sizeof host->name, node);
    }
    json_decref(machines);
}

static size_t count_cores(struct recorder *recorder)
{
    struct ring_members *members;
    if (recorder_check(recorder,
                       ring_members_get(recorder->client, RING_REGISTRY_TIMEOUT_MS, &members)) < 0)
        return 0;
    json_t *machines = list_machines(recorder), *hosts = given(recorder, members), *host;
    size_t i, cores = 0;
    json_array_foreach (hosts, i, host) {
        int rank = (int)number_at(host, "rank");
        if (ring_members_find(members, rank) != NULL)
            cores += MAX(unsigned_at(machine_of(machines, rank), "cores"), (uint64_t)1);
    }
    json_decref(hosts);
    json_decref(machines);
    ring_members_destroy(members);
    return cores;
}

/* Once told, it is kept, so that all ranks get the same. */
size_t hosts_universe(struct recorder *recorder, const struct job_shape *shape)
{
    const struct job_world *first = shape->worlds.items[0];
    if (json_object_get(recorder->plan, "universe") == NULL) {
        size_t cores = count_cores(recorder);
        if (recorder->resigned)
            return 0;
        json_object_set_new(recorder->plan, "universe",
                            json_integer((json_int_t)MAX(cores, first->size)));
        recorder->edited = true;
    }
    return unsigned_at(recorder->plan, "universe");
}
