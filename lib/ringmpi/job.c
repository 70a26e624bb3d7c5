/* Opening a job, as one of its first processes or as a newcomer, and closing it. */
#include "lib/ringmpi/job.h"

#include <stdlib.h>

#include "lib/base/text.h"
#include "lib/ringmpi/admission.h"
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/change.h"
#include "lib/ringmpi/directory.h"
#include "lib/ringmpi/fail.h"

static uint64_t number_in_environment(const char *name)
{
    const char *text = getenv(name);
    uint64_t number;
    return text && text_to_number(text, 1, INT64_MAX, &number) ? number : 0;
}

/* Put every process of `group` on the roster of the job `name`, or with NULL of its own job. */
static int enter_roster(struct ringmpi *job, MPI_Comm group, const char *name)
{
    struct presence *presence = &job->presence;
    int rank;
    MPI_Comm_rank(group, &rank);
    enum {
        JOB,
        GROUP,
    };
    struct fact facts[] = {
        [JOB] = { "the job", rank == 0, number_in_environment(ROSTER_ENV_JOB) },
        [GROUP] = { "their group", rank == 0, number_in_environment(ROSTER_ENV_GROUP) },
    };
    int result = presence_connect(presence);
    if (!result && rank == 0 && name)
        result = directory_find(presence->client, name, &facts[JOB].value);
    if (!result && rank == 0 && !facts[GROUP].value)
        result = presence_check(roster_new_group(presence->client, &facts[GROUP].value));
    result = agree_on(group, result, facts, 2);
    if (result)
        return result;
    result = presence_enter(presence, facts[JOB].value, facts[GROUP].value, rank,
                            facts[JOB].value != number_in_environment(ROSTER_ENV_JOB));
    if (!result && !name) {
        presence->self.id = rank;
        result = presence_check(roster_admit(presence->client, presence->job, &presence->self));
    }
    return agree(group, result);
}

/* Processes that MPI_Comm_spawn started share their parent's environment, but not its comm_all. */
static bool was_spawned(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    return parent != MPI_COMM_NULL;
}

static int found(struct ringmpi *job)
{
    int result = TRY_MPI(MPI_Comm_dup, MPI_COMM_WORLD, &job->all);
    if (!result && number_in_environment(ROSTER_ENV_JOB) && !was_spawned()) {
        struct presence *presence = &job->presence;
        result = enter_roster(job, job->control, NULL);
        if (!result && presence->self.rank == 0)
            result = presence_check(roster_open(presence->client, presence->job));
        result = agree(job->control, result ? result : saves_open(&job->saves, presence, false));
    }
    return result ? result : change_found(job);
}

static int join(struct ringmpi *job, const char *name, int timeout_ms)
{
    MPI_Comm everyone;
    int result = enter_roster(job, job->control, name);
    if (!result)
        result = saves_open(&job->saves, &job->presence, true);
    if (!result)
        result = admission_request(job, job->control, timeout_ms, &everyone);
    return result ? result : change_apply(job, everyone);
}

static void destroy(struct ringmpi *job)
{
    presence_close(&job->presence, !job->broken);
    neighbours_release(&job->neighbours);
    mappings_clear(&job->saves.mappings);
    if (job->control != MPI_COMM_NULL)
        MPI_Comm_free(&job->control);
    if (job->all != MPI_COMM_NULL)
        MPI_Comm_free(&job->all);
    free(job);
}

static int open_job(const char *name, int timeout_ms, struct ringmpi **out)
{
    MPI_Comm world;
    int result = TRY_MPI(MPI_Comm_dup, MPI_COMM_WORLD, &world);
    if (result)
        return result;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    struct ringmpi *job = calloc(1, sizeof(*job));
    result = agree(world, job ? 0 : fail(RINGMPI_ENOMEM, "out of memory"));
    if (result || !job) {
        free(job);
        MPI_Comm_free(&world);
        return result;
    }
    job->control = world;
    job->all = job->old_all = job->old_control = job->change.handover = MPI_COMM_NULL;
    job->id = ROSTER_NO_ID;
    neighbours_init(&job->neighbours);

    result = name ? join(job, name, timeout_ms) : found(job);
    if (result) {
        change_settle(job);
        destroy(job);
        return result;
    }
    *out = job;
    return 0;
}

static int check_open(struct ringmpi **job)
{
    if (!job)
        return fail(RINGMPI_EINVAL, "the place for the job is NULL");
    *job = NULL;
    int initialized, finalized;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    if (!initialized || finalized)
        return fail(RINGMPI_EINVAL, "a job must be opened between MPI_Init and MPI_Finalize");
    return 0;
}

int ringmpi_open(struct ringmpi **job)
{
    int result = check_open(job);
    if (result)
        return result;
    const char *name = getenv(ROSTER_ENV_JOIN);
    return open_job(name && *name && !was_spawned() ? name : NULL, RING_FOREVER, job);
}

int ringmpi_join(const char *name, int timeout_ms, struct ringmpi **job)
{
    int result = check_open(job);
    return result ? result : open_job(name ? name : "", timeout_ms, job);
}

int ringmpi_close(struct ringmpi *job)
{
    if (!job)
        return 0;
    bool unread = !job->broken && neighbours_hold_unread(&job->neighbours);
    const struct presence *presence = &job->presence;
    if (!job->broken && !job->change.leaving && presence->self.node && !presence->self.guest)
        roster_stay(presence->client, presence->job, presence->self.node);
    int result = change_settle(job);
    if (!result && !job->broken && job->control != MPI_COMM_NULL)
        result = TRY_MPI(MPI_Barrier, job->control);
    destroy(job);
    if (!result && unread)
        result = fail(RINGMPI_EUNREAD, "a message on a replaced link was never received; call "
                                       "ringmpi_drain() after each change");
    return result;
}

void ringmpi_last_change(const struct ringmpi *job, struct ringmpi_change *change)
{
    *change = job->change;
}

MPI_Comm ringmpi_comm_all(const struct ringmpi *job)
{
    return job->all;
}

int ringmpi_id(const struct ringmpi *job)
{
    return job->id;
}

void ringmpi_leave(struct ringmpi *job)
{
    job->wants_to_leave = true;
}

struct ringmpi_link ringmpi_neighbour(const struct ringmpi *job, enum ringmpi_side side)
{
    return job->neighbours.current[neighbours_index(side)];
}

int ringmpi_drain(struct ringmpi *job, struct ringmpi_link *link, MPI_Status *status)
{
    if (!job || !link || !status || status == MPI_STATUS_IGNORE)
        return fail(RINGMPI_EINVAL, "draining needs a job, a link and a status");
    return neighbours_drain(&job->neighbours, link, status);
}
