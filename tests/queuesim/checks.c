/* What the queue promises. */
#include "jobs/core/capacity.h"
#include "jobs/core/sweep.h"
#include "queuesim/world.h"

static void occupy(unsigned *taken, const struct agent *agent, const char *what, unsigned offered)
{
    size_t i;
    const json_t *item;
    json_array_foreach (json_object_get(agent->grant, what), i, item) {
        unsigned number = (unsigned)json_integer_value(item);
        require(number < offered && !(*taken & 1U << number), "%s has overbooked its %s",
                agent->node->member.name, what);
        *taken |= 1U << number;
    }
}

void check_start(const struct agent *agent)
{
    const struct node *node = agent->node;
    unsigned slots = 0, gpus = 0;
    uint64_t memory = 0;
    const struct agent *other;
    LIST_FOREACH (other, &world.agents, link) {
        if (other->node != node || (!other->running && other != agent))
            continue;
        const struct needs needs = needs_of(other->job->record);
        uint64_t count = json_array_size(json_object_get(other->grant, "slots")) / needs.each.slots;
        require(count > 0 && json_array_size(json_object_get(other->grant, "gpus")) ==
                                 count * needs.each.gpus,
                "%s has not been given what it needs", text_at(other->grant, "id"));
        occupy(&slots, other, "slots", node->slots);
        occupy(&gpus, other, "gpus", node->gpus);
        memory += count * needs.each.memory;
    }
    require(memory <= node->memory, "%s has overbooked its memory", node->member.name);

    uint64_t after = unsigned_at(json_object_get(agent->job->record, "needs"), "after");
    require(after == 0 || strcmp(text_at(registry_value(record_key(after, "", "").text), "state"),
                                 "done") == 0,
            "job %" PRIu64 " has started before the one that it follows was done",
            agent->job->number);
}

/* The grace, and the time that a process takes to die. */
void check_running(const struct agent *agent)
{
    require(unsigned_at(agent->grant, "attempt") > agent->job->restarts ||
                world.now_ms < agent->node->heard_ms + GRACE_MS + 3000,
            "%s goes on, though its task may have started elsewhere", text_at(agent->grant, "id"));
}

static unsigned times_listed(const json_t *record, const char *list, uint64_t index)
{
    unsigned times = 0;
    size_t i;
    const json_t *range;
    json_array_foreach (json_object_get(record_plan(record), list), i, range)
        times += index - (uint64_t)json_integer_value(json_array_get(range, 0)) <
                 (uint64_t)json_integer_value(json_array_get(range, 1));
    return times;
}

static void check_tasks(const struct job *job, const json_t *record)
{
    const json_t *tasks = json_object_get(record, "tasks");
    uint64_t done = 0, failed = 0, lost = 0, left = 0;
    for (uint64_t index = 0; index < unsigned_at(tasks, "total"); index++) {
        const struct kept *kept = (const void *)job->kept[index].data;
        size_t count = job->kept[index].size / sizeof *kept;
        for (size_t i = 0; i < count; i++) {
            if (!sweep_counts(record, kept[i].batch))
                continue;
            *(kept[i].failed ? &failed : &done) += 1;
            for (size_t k = 0; k < count; k++)
                require(kept[k].batch <= kept[i].batch, "task %" PRIu64 " ran after its result",
                        index);
        }
        lost += times_listed(record, "lost", index);
        left += times_listed(record, "todo", index);
        require(done + failed + lost + left == index + 1,
                "task %" PRIu64 " of job %" PRIu64 " has not exactly one result", index,
                job->number);
    }
    require(done == unsigned_at(tasks, "done") && failed == unsigned_at(tasks, "failed") &&
                lost == unsigned_at(tasks, "lost"),
            "job %" PRIu64 " has miscounted", job->number);
    require(lost == 0 || job->harmed, "job %" PRIu64 " has lost tasks for no reason", job->number);
    require(left == 0 || json_object_get(record_plan(record), "stopped") != NULL,
            "job %" PRIu64 " has ended early", job->number);
    require(strcmp(text_at(record, "state"), "done") != 0 || done == unsigned_at(tasks, "total"),
            "job %" PRIu64 " is called done", job->number);
}

void check_ending(const struct job *job, const json_t *record)
{
    require(record != NULL, "job %" PRIu64 " has been forgotten", job->number);
    require(record_has_ended(record), "job %" PRIu64 " never ends", job->number);
    totals.jobs++;
    totals.tasks += unsigned_at(json_object_get(record, "tasks"), "total");
    totals.voids += json_array_size(json_object_get(record_plan(record), "void"));
    if (record_is_sweep(record))
        check_tasks(job, record);
}
