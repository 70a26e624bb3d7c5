/* The part of a coordinator that serves a job which changes size. Newcomers are started as worlds
 * of their own, which stay expendable until the job has admitted them. */
#include "jobs/coordinator/elastic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "jobs/protocol/jobs.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"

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
    const struct job_world *world;
};

/* A member of the ring, as of the latest view. */
struct known_node {
    int rank;
    bool owed; /* a process, once the program is ready for one */
};

struct elastic {
    struct elastic_hooks hooks;
    struct ring_client *client;
    struct life *life;

    bool follow_ring;
    struct known_node *nodes;
    size_t node_count;
    LIST_HEAD(, arrival) arrivals;

    struct roster roster;
    sd_event_source *timer; /* for the next look at it */
    uint64_t changed_at_ms; /* when the roster was last seen to gain or lose its good health */
    bool healthy;           /* it has members, and none is lost */
};

static void forget(struct arrival *arrival)
{
    LIST_REMOVE(arrival, link);
    free(arrival);
}

static void report_failure(struct elastic *elastic, uint64_t group, const char *reason)
{
    roster_tell(elastic->client, elastic->life->number, ROSTER_NEWS_FAILED, group, reason);
}

static void start_group(struct elastic *elastic, uint64_t group, const struct placement *placement)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "env=%s=%" PRIu64, ROSTER_ENV_JOIN, elastic->life->number);
    fields_add(&fields, "env=%s=%" PRIu64, ROSTER_ENV_GROUP, group);
    struct error error;
    const struct job_world *world =
        elastic->hooks.launch(elastic->hooks.context, placement, &fields, &error);
    bytes_clear(&fields);
    if (world == NULL) {
        life_say(elastic->life, "cannot add a process: %s; the job goes on", error.text);
        report_failure(elastic, group, error.text);
        return;
    }
    life_set_expendable(elastic->life, world, true);
    struct arrival *arrival = must(malloc(sizeof *arrival));
    *arrival = (struct arrival){ .group = group, .world = world };
    LIST_INSERT_HEAD(&elastic->arrivals, arrival, link);
}

static const struct ring_member *member_at(const struct ring_members *members, json_int_t rank)
{
    for (size_t i = 0; i < members->count; i++) {
        if (members->members[i].rank == rank)
            return &members->members[i];
    }
    return NULL;
}

static void grow_as_ordered(struct elastic *elastic, uint64_t group, const json_t *ranks)
{
    struct ring_members *members;
    if (ring_members_get(elastic->client, JOBS_REQUEST_TIMEOUT_MS, &members) < 0) {
        report_failure(elastic, group, ring_error_text());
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
        start_group(elastic, group, &placement);
    else
        report_failure(elastic, group, "one of the chosen nodes has left the ring");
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
static void follow(struct elastic *elastic, const struct ring_members *members)
{
    remember_nodes(elastic, members);
    for (size_t i = 0; i < members->count; i++) {
        const struct ring_member *member = &members->members[i];
        uint64_t group;
        if (!elastic->nodes[i].owed)
            continue;
        if (!elastic->life->elastic) {
            life_say(elastic->life, "%s gets a process when the program calls ringmpi_open()",
                     member->name);
            continue;
        }
        elastic->nodes[i].owed = false;
        if (roster_new_group(elastic->client, &group) < 0)
            life_say(elastic->life, "cannot add a process on %s: %s", member->name,
                     ring_error_text());
        else
            start_group(elastic, group, &(struct placement){ 1, &member });
    }
}

void elastic_take_view(struct elastic *elastic)
{
    struct ring_members *members;
    if (!elastic->follow_ring || elastic->life->stopping ||
        ring_members_get(elastic->client, JOBS_REQUEST_TIMEOUT_MS, &members) < 0)
        return;
    follow(elastic, members);
    ring_members_destroy(members);
}

static void note_opened(struct elastic *elastic)
{
    life_become_elastic(elastic->life);
    elastic->healthy = true;
    sd_event_source_set_time(elastic->timer, 0);
    elastic_take_view(elastic);
}

static void note_admitted(struct elastic *elastic, uint64_t group)
{
    struct arrival *arrival;
    LIST_FOREACH (arrival, &elastic->arrivals, link) {
        if (arrival->group == group) {
            life_set_expendable(elastic->life, arrival->world, false);
            forget(arrival);
            return;
        }
    }
}

void elastic_take_order(struct elastic *elastic, const char *op, const json_t *order)
{
    uint64_t group = unsigned_at(order, "group");
    if (strcmp(op, ROSTER_NEWS_OPENED) == 0)
        note_opened(elastic);
    else if (strcmp(op, ROSTER_NEWS_ADMITTED) == 0)
        note_admitted(elastic, group);
    else if (strcmp(op, JOBS_ORDER_GROW) == 0)
        grow_as_ordered(elastic, group, json_object_get(order, "nodes"));
}

void elastic_process_ended(struct elastic *elastic, const struct job_process *process,
                           const char *failure)
{
    struct arrival *arrival;
    LIST_FOREACH (arrival, &elastic->arrivals, link) {
        if (arrival->world == process->world) {
            report_failure(elastic, arrival->group,
                           failure != NULL ? failure : "a process ended before it was admitted");
            forget(arrival);
            return;
        }
    }
}

static void look_at_roster(struct elastic *elastic)
{
    struct roster *roster = &elastic->roster;
    if ((roster->entries ? roster_await(elastic->client, roster, 0)
                         : roster_read(elastic->client, roster)))
        return;
    bool healthy = roster_member_count(roster) > 0 && roster_first_lost(roster) == NULL;
    if (healthy != elastic->healthy)
        elastic->changed_at_ms = clock_now_ms();
    elastic->healthy = healthy;
    if (healthy)
        elastic->hooks.members(elastic->hooks.context, roster);
}

static void act_on_roster(struct elastic *elastic)
{
    if (elastic->healthy || clock_now_ms() < elastic->changed_at_ms + SETTLE_MS)
        return;
    const struct roster_process *lost = roster_first_lost(&elastic->roster);
    if (lost != NULL) {
        life_abort(
            elastic->life, JOBS_STATUS_FAILED,
            "lost the process with id %d (pid %d on %s): it ended without ringmpi_close(), or "
            "its node left the ring",
            lost->id, lost->pid, lost->node);
        return;
    }
    for (struct arrival *arrival = LIST_FIRST(&elastic->arrivals), *next; arrival; arrival = next) {
        next = LIST_NEXT(arrival, link);
        report_failure(elastic, arrival->group, "the program has closed the job");
        life_cancel(elastic->life, arrival->world);
        forget(arrival);
    }
}

static int on_look_due(sd_event_source *timer, uint64_t now_us, void *context)
{
    (void)now_us;
    struct elastic *elastic = context;
    if (elastic->life->stopping)
        return 0;
    look_at_roster(elastic);
    act_on_roster(elastic);
    sd_event_source_set_time(timer, clock_deadline_ms(LOOK_INTERVAL_MS) * 1000);
    sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
    return 0;
}

/* Processes that were killed have left their entries behind. Members that were started apart from
 * the job take the empty roster as its end. */
static void clear_roster(struct ring_client *client, struct roster *roster, bool failed)
{
    if (roster_read(client, roster) < 0 || !(failed || roster_first_lost(roster)))
        return;
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->processes[i].id != ROSTER_NO_ID &&
            roster_remove(client, roster->job, &roster->processes[i]) < 0)
            return;
    }
}

struct elastic *elastic_create(sd_event *loop, struct ring_client *client, struct life *life,
                               const struct ring_members *followed,
                               const struct elastic_hooks *hooks)
{
    struct elastic *elastic = must(malloc(sizeof *elastic));
    *elastic = (struct elastic){
        .hooks = *hooks,
        .client = client,
        .life = life,
        .follow_ring = followed != NULL,
        .roster.job = life->number,
    };
    if (followed != NULL)
        remember_nodes(elastic, followed);
    sd_event_add_time(loop, &elastic->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_look_due, elastic);
    must(elastic->timer);
    return elastic;
}

void elastic_destroy(struct elastic *elastic)
{
    if (elastic == NULL)
        return;
    if (elastic->life->elastic)
        clear_roster(elastic->client, &elastic->roster, elastic->life->status != 0);
    for (struct arrival *arrival = LIST_FIRST(&elastic->arrivals), *next; arrival; arrival = next) {
        next = LIST_NEXT(arrival, link);
        free(arrival);
    }
    sd_event_source_disable_unref(elastic->timer);
    roster_clear(&elastic->roster);
    free(elastic->nodes);
    free(elastic);
}
