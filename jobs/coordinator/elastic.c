/* The part of a coordinator that serves a job which changes size. */
#include "jobs/coordinator/elastic.h"

#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    LOOK_INTERVAL_MS = 100,
    CENSUS_INTERVAL_MS = 200,
    /* How long a loss or an empty roster must last to count: time for the news of a process's
     * end, or of a last admission, which says more. */
    SETTLE_MS = 1000,
};

static uint64_t group_of(const struct worlds *worlds, const struct job_world *world)
{
    return unsigned_at(plan_world(worlds->recorder->plan, world), "group");
}

static void report_failure(const struct worlds *worlds, uint64_t group, const char *reason)
{
    struct recorder *recorder = worlds->recorder;
    recorder_check(recorder,
                   roster_tell(recorder->client, recorder->job, group, ROSTER_NEWS_FAILED, reason));
}

static void start_group(struct worlds *worlds, uint64_t group, const struct placement *placement)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "env=%s=%" PRIu64, ROSTER_ENV_JOIN, worlds->life->number);
    fields_add(&fields, "env=%s=%" PRIu64, ROSTER_ENV_GROUP, group);
    struct error error;
    const struct job_world *world =
        worlds_add(worlds, &(struct job_program){ placement, &fields }, 1, &error);
    bytes_clear(&fields);
    if (world != NULL) {
        life_set_expendable(worlds->life, world, true);
        json_object_set_new(plan_world(worlds->recorder->plan, world), "group",
                            json_integer((json_int_t)group));
        worlds_commit(worlds);
    } else if (!worlds->recorder->resigned) {
        life_say(worlds->life, "cannot add a process: %s; the job goes on", error.text);
        report_failure(worlds, group, error.text);
    }
}

static bool has_group(const struct worlds *worlds, uint64_t group)
{
    const struct table *all = &worlds->life->shape.worlds;
    size_t i = 0;
    while (i < all->count && group_of(worlds, all->items[i]) != group)
        i++;
    return i < all->count;
}

static void grow_as_ordered(struct worlds *worlds, uint64_t group, const json_t *ranks)
{
    struct ring_members *members = recorder_get_members(worlds->recorder);
    if (members == NULL)
        return;
    size_t count = json_array_size(ranks);
    struct placement placement = {
        .nodes = must(calloc(count + 1, sizeof(const struct ring_member *))),
    };
    while (placement.count < count &&
           (placement.nodes[placement.count] = ring_members_find(
                members, (int)json_integer_value(json_array_get(ranks, placement.count)))))
        placement.count++;
    if (count > 0 && count <= PLACEMENT_PROCESSES_MAX && placement.count == count)
        start_group(worlds, group, &placement);
    else
        report_failure(worlds, group, "one of the chosen nodes has left the ring");
    placement_clear(&placement);
    ring_members_destroy(members);
}

static void obey_orders(const struct elastic *elastic)
{
    struct worlds *worlds = elastic->worlds;
    struct recorder *recorder = worlds->recorder;
    struct record_key prefix = record_key(recorder->job, RECORD_GROW, "");
    const char *key;
    json_t *order;
    void *next;
    json_object_foreach_safe (recorder->entries, next, key, order) {
        if (strncmp(key, prefix.text, strlen(prefix.text)) != 0 || !worlds_can_add(worlds))
            continue;
        uint64_t group = strtoull(key + strlen(prefix.text), NULL, 10);
        if (!has_group(worlds, group) && roster_news(&elastic->roster, group) == NULL)
            grow_as_ordered(worlds, group, json_object_get(order, "nodes"));
        recorder_check(recorder, ring_registry_delete(recorder->client, key));
        json_object_del(recorder->entries, key);
    }
}

/* Or their count. */
static size_t find_rank(const json_t *ranks, int rank)
{
    size_t i = 0;
    while (i < json_array_size(ranks) && json_integer_value(json_array_get(ranks, i)) != rank)
        i++;
    return i;
}

/* Each node's process is a group of its own, so that one bad node does not keep the others out. A
 * node that returns with its processes is owed none. */
static void follow(struct elastic *elastic, json_t *followed, const struct ring_members *members)
{
    struct worlds *worlds = elastic->worlds;
    struct recorder *recorder = worlds->recorder;
    for (size_t i = json_array_size(followed); i-- > 0;) {
        if (ring_members_find(members, (int)json_integer_value(json_array_get(followed, i))) ==
            NULL)
            recorder->edited |= json_array_remove(followed, i) == 0;
    }
    for (size_t i = 0; i < members->count && worlds_can_add(worlds); i++) {
        const struct ring_member *member = &members->members[i];
        if (find_rank(followed, member->rank) < json_array_size(followed))
            continue;
        if (!worlds->life->elastic) {
            if (!elastic->announced)
                life_say(worlds->life, "%s gets a process when the program calls ringmpi_open()",
                         member->name);
            elastic->announced = true;
            return;
        }
        json_array_append_new(followed, json_integer(member->rank));
        recorder->edited = true;
        uint64_t group;
        const struct job_site *site = shape_find_site(&worlds->life->shape, member->rank);
        if ((site == NULL || site->running == 0) &&
            recorder_check(recorder, roster_new_group(recorder->client, &group)) == 0)
            start_group(worlds, group, &(struct placement){ 1, &member });
    }
}

static const struct roster_process *find_guest_out(const struct roster *roster,
                                                   const struct ring_members *members)
{
    for (size_t i = 0; i < roster_member_count(roster); i++) {
        bool out = roster->processes[i].guest;
        for (size_t k = 0; out && members != NULL && k < members->count; k++)
            out = strcmp(members->members[k].name, roster->processes[i].node) != 0;
        if (out)
            return &roster->processes[i];
    }
    return NULL;
}

static void take_census(struct elastic *elastic)
{
    struct worlds *worlds = elastic->worlds;
    json_t *followed = json_object_get(worlds->recorder->plan, "followed");
    struct ring_members *members;
    if ((followed == NULL && find_guest_out(&elastic->roster, NULL) == NULL) ||
        (members = recorder_get_members(worlds->recorder)) == NULL)
        return;
    const struct roster_process *out = find_guest_out(&elastic->roster, members);
    elastic->guest_out_ms = out != NULL ? elastic->guest_out_ms + CENSUS_INTERVAL_MS : 0;
    if (out != NULL && elastic->guest_out_ms > worlds->life->limits.node_grace_ms) {
        struct error reason;
        error_set(&reason,
                  "lost the process with id %d: its node, %s, was out of the ring for longer than "
                  "the job's --node-grace",
                  out->id, out->node);
        life_crash(worlds->life, JOBS_STATUS_FAILED, reason.text);
    } else if (followed != NULL) {
        follow(elastic, followed, members);
    }
    ring_members_destroy(members);
}

static bool has_member_on(const struct roster *roster, const char *node)
{
    for (size_t i = 0; i < roster_member_count(roster); i++) {
        if (!roster->processes[i].guest && strcmp(roster->processes[i].node, node) == 0)
            return true;
    }
    return false;
}

/* The job can do without a process that has left it, even if its own word of that never comes. */
static void excuse_leavers(const struct elastic *elastic)
{
    struct life *life = elastic->worlds->life;
    if (life_is_whole(life) || roster_member_count(&elastic->roster) == 0)
        return;
    for (size_t i = 0; i < life->shape.processes.count; i++) {
        const struct job_process *process = life->shape.processes.items[i];
        const struct job_world *world = process->world;
        bool was_member =
            world->first || (group_of(elastic->worlds, world) != 0 && !world->expendable);
        if (process->state != PROCESS_ENDED && process->site->reach != SITE_REACHED && was_member &&
            !process->site->has_member)
            life_process_finalized(life, process);
    }
}

static void take_roster(struct elastic *elastic)
{
    struct worlds *worlds = elastic->worlds;
    const struct roster *roster = &elastic->roster;
    for (size_t i = 0; i < worlds->life->shape.worlds.count; i++) {
        const struct job_world *world = worlds->life->shape.worlds.items[i];
        if (world->expendable &&
            strcmp(text_at(roster_news(roster, group_of(worlds, world)), "news"),
                   ROSTER_NEWS_ADMITTED) == 0)
            life_set_expendable(worlds->life, world, false);
    }
    for (size_t i = 0; i < worlds->life->shape.sites.count; i++) {
        const struct job_site *site = worlds->life->shape.sites.items[i];
        life_set_has_member(worlds->life, site,
                            has_member_on(roster, site->name) || roster_stayed(roster, site->name));
    }
    excuse_leavers(elastic);
    if (roster_first_lost(roster) == NULL)
        recorder_set_members(worlds->recorder, roster);
}

void elastic_look(struct elastic *elastic)
{
    struct recorder *recorder = elastic->worlds->recorder;
    if (elastic->worlds->life->elastic &&
        recorder_check(recorder, roster_read(recorder->client, &elastic->roster)) == 0)
        take_roster(elastic);
}

static void judge_roster(struct elastic *elastic, uint64_t now_ms)
{
    struct worlds *worlds = elastic->worlds;
    const struct roster_process *lost = roster_first_lost(&elastic->roster);
    if (lost == NULL && roster_member_count(&elastic->roster) > 0)
        elastic->unhealthy_ms = 0;
    else if (elastic->unhealthy_ms == 0)
        elastic->unhealthy_ms = now_ms;
    if (elastic->unhealthy_ms == 0 || now_ms < elastic->unhealthy_ms + SETTLE_MS)
        return;
    if (lost != NULL) {
        struct error reason;
        error_set(&reason,
                  "lost the process with id %d (pid %d on %s): it ended without ringmpi_close()",
                  lost->id, lost->pid, lost->node);
        life_crash(worlds->life, JOBS_STATUS_FAILED, reason.text);
        return;
    }
    for (size_t i = 0; i < worlds->life->shape.worlds.count; i++) {
        const struct job_world *world = worlds->life->shape.worlds.items[i];
        if (world->expendable && !world->cancelled) {
            report_failure(worlds, group_of(worlds, world), "the program has closed the job");
            life_cancel(worlds->life, world);
        }
    }
}

/* Asking this node's copy costs the ring nothing. */
static void glance(struct elastic *elastic, uint64_t now_ms)
{
    struct recorder *recorder = elastic->worlds->recorder;
    struct roster *roster = &elastic->roster;
    int result = roster->entries != NULL ? roster_glance(recorder->client, roster)
                                         : roster_read(recorder->client, roster);
    if (result == 0)
        take_roster(elastic);
    else if (result < 0)
        recorder_resign(recorder);
    if (!recorder->resigned && !life_is_in_doubt(elastic->worlds->life))
        judge_roster(elastic, now_ms);
}

uint64_t elastic_step(struct elastic *elastic, uint64_t now_ms)
{
    struct recorder *recorder = elastic->worlds->recorder;
    struct life *life = elastic->worlds->life;
    if (json_object_get(recorder->entries, record_key(recorder->job, RECORD_OPENED, "").text))
        life_become_elastic(life);
    if (recorder->resigned || life->stopping || life_is_restarting(life) ||
        (!life->elastic && json_object_get(recorder->plan, "followed") == NULL))
        return UINT64_MAX;
    if (now_ms >= elastic->look_ms) {
        elastic->look_ms = now_ms + LOOK_INTERVAL_MS;
        if (life->elastic)
            glance(elastic, now_ms);
        if (now_ms >= elastic->census_ms && !life->stopping && !life_is_restarting(life)) {
            elastic->census_ms = now_ms + CENSUS_INTERVAL_MS;
            take_census(elastic);
        }
    }
    if (elastic->roster.entries != NULL && !life_is_restarting(life))
        obey_orders(elastic);
    return elastic->look_ms;
}

void elastic_process_ended(struct elastic *elastic, const struct job_process *process,
                           const char *failure)
{
    const struct job_world *world = process->world;
    if (world->expendable && world->running + 1 == world->size)
        report_failure(elastic->worlds, group_of(elastic->worlds, world),
                       failure != NULL ? failure : "a process ended before it was admitted");
}

/* A node whose ranks have been dropped is owed a process. */
static void unfollow_the_lost(const struct worlds *worlds, const struct placement *placement)
{
    json_t *followed = json_object_get(worlds->recorder->plan, "followed");
    const struct table *carried = &worlds->life->carried;
    for (size_t i = 0; followed != NULL && i < carried->count; i++) {
        const struct job_site *site = carried->items[i];
        bool stays = !site->stopping;
        for (size_t rank = 0; !stays && rank < placement->count; rank++)
            stays = placement->nodes[rank]->rank == site->rank;
        if (!stays)
            json_array_remove(followed, find_rank(followed, site->rank));
    }
}

void elastic_forget_attempt(struct elastic *elastic, const struct placement *placement)
{
    struct recorder *recorder = elastic->worlds->recorder;
    struct roster_key all = roster_key(recorder->job, "%s", "");
    *strrchr(all.text, '/') = '\0';
    recorder_put(recorder, all.text, json_true(), RING_REGISTRY_HISTORY | RING_REGISTRY_CLEARS);
    struct record_key opened = record_key(recorder->job, RECORD_OPENED, "");
    recorder_check(recorder, ring_registry_delete(recorder->client, opened.text));
    json_object_del(recorder->entries, opened.text);
    unfollow_the_lost(elastic->worlds, placement);
    roster_clear(&elastic->roster);
    elastic->unhealthy_ms = elastic->guest_out_ms = 0;
    elastic->announced = true;
}

/* Processes that were killed have left their entries behind. Members that were started apart from
 * the job take the empty roster as its end. */
void elastic_finish(struct elastic *elastic)
{
    struct recorder *recorder = elastic->worlds->recorder;
    const struct life *life = elastic->worlds->life;
    const struct roster *roster = &elastic->roster;
    /* One that was cut short may not have got as far as saying that it had opened. */
    bool failed = life->kind == JOB_RUN && life->outcome != OUTCOME_DONE;
    bool opened =
        life->elastic ||
        json_object_get(recorder->entries, record_key(recorder->job, RECORD_OPENED, "").text);
    if ((!opened && !failed) ||
        recorder_check(recorder, roster_read(recorder->client, &elastic->roster)) < 0)
        return;
    /* Or a successor would take those that are removed for having left in good order. */
    if (roster->count > 0 && !recorder_write(recorder, life, 0))
        return;
    for (size_t i = 0; i < roster_member_count(roster); i++)
        failed |= !roster->processes[i].guest || !roster->processes[i].present;
    for (size_t i = 0; i < roster->count; i++) {
        const struct roster_process *process = &roster->processes[i];
        if (!process->guest || (failed && process->id != ROSTER_NO_ID))
            recorder_check(recorder, roster_remove(recorder->client, recorder->job, process));
    }
}

void elastic_clear(struct elastic *elastic)
{
    roster_clear(&elastic->roster);
}
