/* A coordinator's hooks for a job that changes size. Newcomers are started as worlds of their own,
 * which stay expendable until the job has admitted them. */
#include "ctl/elastic/elastic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/ctl.h"
#include "ctl/job/record.h"
#include "jobs/protocol/roster.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    LOOK_INTERVAL_MS = 100,
    /* How long a loss or an empty roster must last to count: time for the news of a process's
     * end, or of a last admission, which says more. */
    SETTLE_MS = 1000,
};

/* A group that this coordinator started, and that has not been admitted. */
struct arrival {
    LIST_ENTRY(arrival) link;
    uint64_t group;
    struct job_world *world;
};

/* A member of the ring, as of the latest view. */
struct known_node {
    int rank;
    bool owed; /* a process, once the program is ready for one */
};

struct elastic {
    bool follow_ring;
    bool opened;
    struct known_node *nodes;
    size_t node_count;
    LIST_HEAD(, arrival) arrivals;

    struct roster roster;
    uint64_t look_at_ms;
    uint64_t changed_at_ms; /* when the roster was last seen to gain or lose its good health */
    bool healthy;           /* it has members, and none is lost */
};

static struct elastic *elastic_of(const struct job *job)
{
    return job->spec.hooks.context;
}

static void forget(struct arrival *arrival)
{
    LIST_REMOVE(arrival, link);
    free(arrival);
}

static void report_failure(struct job *job, uint64_t group, const char *reason)
{
    roster_tell(job->client, job->number, ROSTER_NEWS_FAILED, group, reason);
}

static void start_group(struct job *job, uint64_t group, const struct placement *placement)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "env=%s=%" PRIu64, ROSTER_ENV_JOIN, job->number);
    fields_add(&fields, "env=%s=%" PRIu64, ROSTER_ENV_GROUP, group);
    struct error error;
    struct job_world *world = job_launch(job, placement, &fields, &error);
    bytes_clear(&fields);
    if (world == NULL) {
        job_say(job, "cannot add a process: %s; the job goes on", error.text);
        report_failure(job, group, error.text);
        return;
    }
    world->expendable = true;
    struct arrival *arrival = must(malloc(sizeof *arrival));
    *arrival = (struct arrival){ .group = group, .world = world };
    LIST_INSERT_HEAD(&elastic_of(job)->arrivals, arrival, link);
}

static const struct ring_member *member_at(const struct ring_members *members, json_int_t rank)
{
    for (size_t i = 0; i < members->count; i++) {
        if (members->members[i].rank == rank)
            return &members->members[i];
    }
    return NULL;
}

static void grow_as_ordered(struct job *job, uint64_t group, const json_t *ranks)
{
    struct ring_members *members;
    if (ring_members_get(job->client, CTL_REQUEST_TIMEOUT_MS, &members) < 0) {
        report_failure(job, group, ring_error_text());
        return;
    }
    size_t count = json_array_size(ranks);
    struct placement placement = {
        .nodes = must(calloc(count + 1, sizeof(const struct ring_member *))),
    };
    while (placement.count < count &&
           (placement.nodes[placement.count] =
                member_at(members, json_integer_value(json_array_get(ranks, placement.count)))))
        placement.count++;
    if (count > 0 && placement.count == count)
        start_group(job, group, &placement);
    else
        report_failure(job, group, "one of the chosen nodes has left the ring");
    placement_clear(&placement);
    ring_members_destroy(members);
}

static void remember_nodes(struct elastic *elastic, const struct ring_members *members)
{
    struct known_node *nodes = must(calloc(members->count + 1, sizeof *nodes));
    for (size_t i = 0; i < members->count; i++) {
        nodes[i] = (struct known_node){ members->members[i].rank, elastic->nodes != NULL };
        for (size_t k = 0; k < elastic->node_count; k++) {
            if (elastic->nodes[k].rank == nodes[i].rank)
                nodes[i].owed = elastic->nodes[k].owed;
        }
    }
    free(elastic->nodes);
    elastic->nodes = nodes;
    elastic->node_count = members->count;
}

/* Each node's process is a group of its own, so that one bad node does not keep the others out. */
static void take_view(struct job *job, const struct ring_members *members)
{
    struct elastic *elastic = elastic_of(job);
    remember_nodes(elastic, members);
    for (size_t i = 0; i < members->count; i++) {
        const struct ring_member *member = &members->members[i];
        uint64_t group;
        if (!elastic->nodes[i].owed)
            continue;
        if (!elastic->opened) {
            job_say(job, "%s gets a process when the program calls ringmpi_open()", member->name);
            continue;
        }
        elastic->nodes[i].owed = false;
        if (roster_new_group(job->client, &group) < 0)
            job_say(job, "cannot add a process on %s: %s", member->name, ring_error_text());
        else
            start_group(job, group, &(struct placement){ 1, &member });
    }
}

static void note_opened(struct job *job)
{
    struct elastic *elastic = elastic_of(job);
    elastic->opened = elastic->healthy = true;
    struct ring_members *members;
    if (elastic->follow_ring &&
        ring_members_get(job->client, CTL_REQUEST_TIMEOUT_MS, &members) == 0) {
        take_view(job, members);
        ring_members_destroy(members);
    }
}

static void note_admitted(struct elastic *elastic, uint64_t group)
{
    struct arrival *arrival;
    LIST_FOREACH (arrival, &elastic->arrivals, link) {
        if (arrival->group == group) {
            arrival->world->expendable = false;
            forget(arrival);
            return;
        }
    }
}

static void take_order(struct job *job, const char *op, json_t *order)
{
    uint64_t group = unsigned_at(order, "group");
    if (strcmp(op, ROSTER_NEWS_OPENED) == 0)
        note_opened(job);
    else if (strcmp(op, ROSTER_NEWS_ADMITTED) == 0)
        note_admitted(elastic_of(job), group);
    else if (strcmp(op, ELASTIC_ORDER_GROW) == 0)
        grow_as_ordered(job, group, json_object_get(order, "nodes"));
}

static bool take_end(struct job_process *process, const char *failure)
{
    struct job *job = process->world->job;
    struct elastic *elastic = elastic_of(job);
    struct arrival *arrival;
    LIST_FOREACH (arrival, &elastic->arrivals, link) {
        if (arrival->world == process->world) {
            report_failure(job, arrival->group,
                           failure != NULL ? failure : "a process ended before it was admitted");
            forget(arrival);
            return false;
        }
    }
    /* A node that is leaving goes as soon as its last process has, perhaps ahead of that news. */
    return elastic->opened && process->lost && process->finalized;
}

/* Keep "ringctl jobs" true. */
static void record_members(struct job *job, const struct roster *roster)
{
    size_t count = roster_member_count(roster);
    json_t *members = must(json_array()), *nodes = must(json_array());
    json_t *seen = must(json_object());
    for (size_t i = 0; i < count; i++) {
        const struct roster_process *process = &roster->processes[i];
        json_array_append_new(members, json_pack("{si ss si}", "id", process->id, "node",
                                                 process->node, "pid", process->pid));
        if (json_object_get(seen, process->node) == NULL)
            json_array_append_new(nodes, json_string(process->node));
        json_object_set_new(seen, process->node, json_true());
    }
    if (count > 0 && !json_equal(members, json_object_get(job->record, "members"))) {
        json_object_update_new(job->record, json_pack("{sO sO sI}", "members", members, "nodes",
                                                      nodes, "processes", (json_int_t)count));
        char key[RECORD_KEY_SIZE];
        record_key(job->number, true, key);
        ring_registry_put(job->client, key, json_incref(job->record), 0);
    }
    json_decref(seen);
    json_decref(nodes);
    json_decref(members);
}

static void look_at_roster(struct job *job)
{
    struct elastic *elastic = elastic_of(job);
    struct roster *roster = &elastic->roster;
    if ((roster->entries ? roster_await(job->client, roster, 0) : roster_read(job->client, roster)))
        return;
    bool healthy = roster_member_count(roster) > 0 && roster_first_lost(roster) == NULL;
    if (healthy != elastic->healthy)
        elastic->changed_at_ms = clock_now_ms();
    elastic->healthy = healthy;
    if (healthy)
        record_members(job, roster);
}

static void act_on_roster(struct job *job)
{
    struct elastic *elastic = elastic_of(job);
    if (elastic->healthy || clock_now_ms() < elastic->changed_at_ms + SETTLE_MS)
        return;
    const struct roster_process *lost = roster_first_lost(&elastic->roster);
    if (lost != NULL) {
        job_abort(
            job, CTL_FAILED,
            "lost the process with id %d (pid %d on %s): it ended without ringmpi_close(), or "
            "its node left the ring",
            lost->id, lost->pid, lost->node);
        return;
    }
    for (struct arrival *arrival = LIST_FIRST(&elastic->arrivals), *next; arrival; arrival = next) {
        next = LIST_NEXT(arrival, link);
        report_failure(job, arrival->group, "the program has closed the job");
        job_cancel(arrival->world);
        forget(arrival);
    }
}

static void step(struct job *job)
{
    struct elastic *elastic = elastic_of(job);
    elastic->roster.job = job->number;
    if (!elastic->opened || job->stopping)
        return;
    if (clock_now_ms() >= elastic->look_at_ms) {
        look_at_roster(job);
        act_on_roster(job);
        elastic->look_at_ms = clock_deadline_ms(LOOK_INTERVAL_MS);
    }
    job->wake_at_ms = MIN(job->wake_at_ms, elastic->look_at_ms);
}

/* Processes that were killed have left their entries behind. Members that were started apart from
 * the job take the empty roster as its end. */
static void clear_roster(struct ring_client *client, struct roster *roster, bool failed)
{
    if (roster_read(client, roster) < 0 || !(failed || roster_first_lost(roster)))
        return;
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->processes[i].id != ROSTER_NO_ID &&
            roster_withdraw(client, roster->job, &roster->processes[i]) < 0)
            return;
    }
}

int elastic_run(struct ring_client *client, struct job_spec *spec,
                const struct placement *placement, const struct ring_members *members,
                bool follow_ring)
{
    struct elastic elastic = { .follow_ring = follow_ring };
    remember_nodes(&elastic, members);
    spec->hooks = (struct job_hooks){
        .context = &elastic,
        .step = step,
        .view = follow_ring ? take_view : NULL,
        .order = take_order,
        .ended = take_end,
    };
    int status = job_run(client, spec, placement);
    if (elastic.opened)
        clear_roster(client, &elastic.roster, status != 0);

    for (struct arrival *arrival = LIST_FIRST(&elastic.arrivals), *next; arrival; arrival = next) {
        next = LIST_NEXT(arrival, link);
        free(arrival);
    }
    roster_clear(&elastic.roster);
    free(elastic.nodes);
    return status;
}
