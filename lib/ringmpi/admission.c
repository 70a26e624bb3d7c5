/* Admission: MPI_Comm_accept and MPI_Intercomm_merge, arranged through the roster so that the job
 * never waits without a deadline for a process that it has not admitted.
 *
 *     newcomers' rank 0                   leader
 *     asks, with an attempt number   ->
 *                                    <-   ROSTER_CONNECT, with a fresh port
 *     MPI_Comm_connect                    MPI_Comm_accept, with a timeout
 *     says that all have connected   ->
 *                                    <-   ROSTER_ADMITTED, or at the deadline ROSTER_MISSED
 *     MPI_Intercomm_merge                 MPI_Intercomm_merge
 *
 * The merge cannot time out, and accept may succeed where connect did not; hence the last two
 * messages. They go by the roster because MPICH cannot safely send to a process that has died. */
#include "lib/ringmpi/admission.h"

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ringmpi/directory.h"
#include "lib/ringmpi/fail.h"
#include "lib/ringmpi/port.h"

enum {
    ATTEMPTS_MAX = 3,
    JOB_CHECK_MS = 500, /* how often a waiting group makes sure that the job still runs */
    IDLE_US = 2000,

    /* MPICH has fixed tables of the groups that a process has ever met (1024), and of those in
     * one communicator (99), and overruns them. */
    INVITATIONS_MAX = 1000,
    GROUPS_MAX = 98,
};

/* What one process has learnt from the roster, for the others. */
struct word {
    int result;
    enum roster_answer answer;
    char text[sizeof(struct error)];
};

static int broadcast_asleep(struct word *word, MPI_Comm comm)
{
    MPI_Request request;
    int result = TRY_MPI(MPI_Ibcast, word, sizeof(*word), MPI_BYTE, 0, comm, &request);
    for (int done = 0; !result && !done;) {
        result = TRY_MPI(MPI_Test, &request, &done, MPI_STATUS_IGNORE);
        if (!done)
            usleep(IDLE_US);
    }
    return result;
}

/* Share rank 0's word. If `patient`, the others sleep while they wait, and do not spin. */
static int pass_word(MPI_Comm comm, struct word *word, bool patient)
{
    if (word->result)
        text_copy(word->text, sizeof(word->text), ringmpi_error_text());
    int result = patient ? broadcast_asleep(word, comm)
                         : TRY_MPI(MPI_Bcast, word, sizeof(*word), MPI_BYTE, 0, comm);
    if (!result && word->result)
        result = fail(word->result, "%s", word->text);
    return result;
}

/* Takes *inter. */
static int merge(MPI_Comm *inter, bool newcomer, MPI_Comm *merged)
{
    int result = TRY_MPI(MPI_Intercomm_merge, *inter, newcomer, merged);
    MPI_Comm_free(inter);
    if (!result)
        MPI_Comm_set_errhandler(*merged, MPI_ERRORS_RETURN);
    return result;
}

/* The leader's side */

struct candidate {
    uint64_t group;
    int attempt;
};

static int answer(struct ringmpi *job, struct candidate candidate, enum roster_answer answer,
                  const char *text)
{
    struct roster_invitation invitation = { candidate.attempt, answer, text };
    return presence_check(
        roster_invite(job->presence.client, job->presence.job, candidate.group, invitation));
}

static const char *reason_to_refuse(const struct ringmpi *job, const struct roster *roster,
                                    const struct roster_process *waiting)
{
    if (waiting->version != ROSTER_VERSION)
        return "the job runs another version of libringmpi; link both programs with the same";
    if (job->counters.invitations >= INVITATIONS_MAX)
        return "the job has invited 1000 groups of newcomers, the most that MPICH can meet";
    int groups = 0;
    for (size_t i = 0; i < roster_member_count(roster); i++)
        groups += i == 0 || roster->processes[i].group != roster->processes[i - 1].group;
    if (groups >= GROUPS_MAX)
        return "the job has 98 separately started groups, the most that MPICH can merge; shrink "
               "it, and grow by several processes at a time";
    return NULL;
}

/* Invite the next group that waits, if any. Trouble with the ring only puts that off. */
static void invite_next(struct ringmpi *job, struct roster *roster, struct candidate *candidate,
                        struct word *word)
{
    while (job->presence.client) {
        if (presence_glance(&job->presence, roster)) {
            job->presence.requests_wait = true;
            return;
        }
        const struct roster_process *waiting = roster_first_waiting(roster);
        if (!waiting)
            return;
        *candidate = (struct candidate){ waiting->group, waiting->attempt };
        const char *refusal = reason_to_refuse(job, roster, waiting);
        if (!refusal && TRY_MPI(MPI_Open_port, MPI_INFO_NULL, word->text))
            refusal = ringmpi_error_text();
        if (answer(job, *candidate, refusal ? ROSTER_REFUSED : ROSTER_CONNECT,
                   refusal ? refusal : word->text)) {
            job->presence.requests_wait = true;
            return;
        }
        if (!refusal) {
            job->counters.invitations++;
            word->answer = ROSTER_CONNECT;
            return;
        }
    }
}

static bool await_connected(struct ringmpi *job, struct roster *roster, struct candidate candidate,
                            int size)
{
    uint64_t deadline_ms = clock_deadline_ms(PORT_ACCEPT_TIMEOUT_S * 1000);
    for (int result = roster_read(job->presence.client, roster); !result;
         result = roster_await(job->presence.client, roster, clock_left_ms(deadline_ms))) {
        for (int rank = 0; rank < size; rank++) {
            if (!roster_find(roster, candidate.group, rank))
                return false;
        }
        const struct roster_process *first = roster_find(roster, candidate.group, 0);
        if (first->attempt != candidate.attempt)
            return false;
        if (first->connected)
            return true;
    }
    return false;
}

/* From the first entry written here, the death of a newcomer is the death of a member. */
static int enrol(struct ringmpi *job, const struct roster *roster, struct candidate candidate,
                 int size)
{
    for (int rank = 0; rank < size; rank++) {
        struct roster_process process = *roster_find(roster, candidate.group, rank);
        process.id = job->counters.next_id++;
        int result = presence_check(roster_admit(job->presence.client, roster->job, &process));
        if (result)
            return result;
    }
    int result = presence_check(
        roster_tell(job->presence.client, roster->job, candidate.group, ROSTER_NEWS_ADMITTED, ""));
    return result ? result : answer(job, candidate, ROSTER_ADMITTED, NULL);
}

/* The port of a group that missed stays open for good: MPICH would give its number to the next,
 * which would then be answered by the late greeting of this one. */
static struct word decide(struct ringmpi *job, struct roster *roster, struct candidate candidate,
                          MPI_Comm inter, const char *port)
{
    int size = 0;
    if (inter != MPI_COMM_NULL)
        MPI_Comm_remote_size(inter, &size);
    if (size == 0 || !await_connected(job, roster, candidate, size)) {
        answer(job, candidate, ROSTER_MISSED, NULL);
        return (struct word){ .answer = ROSTER_MISSED };
    }
    MPI_Close_port(port);
    return (struct word){ .answer = ROSTER_ADMITTED,
                          .result = enrol(job, roster, candidate, size) };
}

int admission_admit_all(struct ringmpi *job, MPI_Comm *everyone, struct roster *roster)
{
    int rank;
    MPI_Comm_rank(*everyone, &rank);
    for (;;) {
        struct candidate candidate = { 0 };
        struct word invitation = { 0 }, verdict = { 0 };
        if (rank == JOB_LEADER)
            invite_next(job, roster, &candidate, &invitation);
        int result = pass_word(*everyone, &invitation, false);
        if (result || invitation.answer != ROSTER_CONNECT)
            return result;

        MPI_Comm inter = port_accept(invitation.text, *everyone);
        if (rank == JOB_LEADER)
            verdict = decide(job, roster, candidate, inter, invitation.text);
        result = pass_word(*everyone, &verdict, false);
        if (result || verdict.answer != ROSTER_ADMITTED) {
            if (inter != MPI_COMM_NULL)
                MPI_Comm_free(&inter);
            if (result)
                return result;
            continue;
        }
        MPI_Comm larger;
        result = merge(&inter, false, &larger);
        if (result)
            return result;
        MPI_Comm_free(everyone);
        *everyone = larger;
    }
}

/* The newcomers' side */

/* Publish the state of this attempt, and wait for an answer beyond `known`. */
static struct word ask(struct presence *presence, enum roster_answer known, uint64_t deadline_ms)
{
    struct word word = { 0 };
    struct roster roster = { .job = presence->job };
    int result = roster_present(presence->client, presence->job, &presence->self);
    if (!result)
        result = roster_read(presence->client, &roster);
    while (!result && !word.result) {
        struct roster_invitation invitation =
            roster_invitation(&roster, presence->self.group, presence->self.attempt);
        if (invitation.answer > known) {
            word.answer = invitation.answer;
            text_copy(word.text, sizeof(word.text), invitation.text);
            if (word.answer == ROSTER_REFUSED)
                word.result = fail(RINGMPI_ENOJOB, "%s", word.text);
            break;
        }
        if (clock_left_ms(deadline_ms) == 0) {
            word.result = fail(RINGMPI_ETIMEOUT, "the job did not admit this process in time; it "
                                                 "does that only when it calls ringmpi_sync()");
            break;
        }
        result = roster_await(presence->client, &roster,
                              clock_left_ms(MIN(deadline_ms, clock_deadline_ms(JOB_CHECK_MS))));
        if (result == RING_ETIMEOUT) {
            result = 0;
            word.result = directory_check_running(presence->client, presence->job);
        }
    }
    if (result)
        word.result = presence_check(result);
    roster_clear(&roster);
    return word;
}

/* Sets *inter if the group was admitted; to MPI_COMM_NULL if it missed its turn. */
static int attempt_entry(struct presence *presence, MPI_Comm group, uint64_t deadline_ms,
                         MPI_Comm *inter)
{
    bool speaks = presence->self.rank == 0;
    struct word word = { 0 };
    *inter = MPI_COMM_NULL;
    if (speaks) {
        presence->self.attempt++;
        presence->self.connected = false;
        word = ask(presence, ROSTER_UNANSWERED, deadline_ms);
    }
    int result = pass_word(group, &word, true);
    if (result || word.answer != ROSTER_CONNECT)
        return result;

    *inter = port_connect(word.text, group);
    int connected = *inter != MPI_COMM_NULL;
    result = TRY_MPI(MPI_Allreduce, MPI_IN_PLACE, &connected, 1, MPI_INT, MPI_LAND, group);

    /* Having said that it is connected, the group must abide by the answer, however late. */
    if (!result && speaks) {
        presence->self.connected = connected;
        word = ask(presence, ROSTER_CONNECT, UINT64_MAX);
    }
    if (!result)
        result = pass_word(group, &word, true);
    if ((result || word.answer != ROSTER_ADMITTED) && *inter != MPI_COMM_NULL)
        MPI_Comm_free(inter);
    return result;
}

int admission_request(struct ringmpi *job, MPI_Comm group, int timeout_ms, MPI_Comm *everyone)
{
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        MPI_Comm inter;
        int result = attempt_entry(&job->presence, group, deadline_ms, &inter);
        if (result)
            return result;
        if (inter == MPI_COMM_NULL)
            continue;
        job->broken = true; /* until the change is complete */
        if (job->presence.self.guest)
            result = presence_follow_roster(&job->presence);
        return result ? result : merge(&inter, true, everyone);
    }
    return fail(RINGMPI_ENOJOB,
                "MPI could not connect to the job in %d attempts; start this program with "
                "\"ringctl run\", and check the MPI ports with \"ringctl doctor\"",
                ATTEMPTS_MAX);
}
