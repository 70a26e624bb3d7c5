/* A job's life, as scripts: each event, and every action that it must bring about. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "jobs/core/plan.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "support/suite.h"

enum {
    JOB = 7,
    STEPS_MAX = 12,
    WORLD_MAX = 8,
};

enum event {
    END_OF_SCRIPT,
    /* Of the job. */
    PASS,       /* `who` ms go by */
    STALL,      /* the same, without a quorum */
    KILL,       /* by signal `value`, with a grace of `who` ms */
    GIVE_GRACE, /* of `who` ms */
    ELASTIC,
    /* Of site `who`. */
    AWAY, /* its node is out of the ring */
    DEAF, /* its node is not */
    BACK,
    STAY, /* a member there has stayed to the job's close */
    QUIT,
    CLOSE,
    /* Of worlds. `text` has a letter for the node of each rank. */
    SPAWN, /* by process `who` */
    ARRIVE,
    ADMIT, /* world `who` */
    CANCEL,
    /* Of process `who`. */
    LABEL,
    INIT,
    FINALIZE,
    MPI_ABORT,   /* with code `value` */
    MISBEHAVE,   /* as `text` says */
    EXIT,        /* with status `value` */
    DIE,         /* of signal `value` */
    OVERTIME,    /* at a limit of `value` ms */
    OUTGROW,     /* a limit of `value` bytes */
    NEVER_START, /* with status `value` */
};

struct step {
    enum event event;
    unsigned who;
    int value;
    const char *text;
    const char *actions; /* each followed by "|"; NULL for none */
};

struct script {
    const char *name;
    enum job_kind kind;
    const char *nodes; /* of the first world */
    struct step steps[STEPS_MAX];
    enum job_outcome outcome;
    int status;
    const char *reason;
    bool over;
};

#define STOP_BOTH "stop a 15|stop b 15|"
#define LOST_B "lost node b: it was out of the ring for 60 s, the job's --node-grace"
#define LATE_B "rank 1 on b reached the limit of 1.5 s (--time)"
#define OUTGROWN "was killed for taking over 1G of memory (--mem)"
#define NEWS(words) "say job 7: " words "|"

/* clang-format off */
static const struct script scripts[] = {
    /* Ending by itself. */
    { "each site is stopped once it is idle, and the job is over when all have closed", JOB_RUN, "aba", {
        { EXIT, 0, .actions = "ended 0|" },
        { PASS, .who = 10 },
        { EXIT, 1, .actions = "ended 1|" },
        { PASS, 20, .actions = "stop b 15|" },
        { EXIT, 2, .actions = "ended 2|" },
        { PASS, 30, .actions = "stop a 15|" },
        { CLOSE, 0, .text = "gone" },
        { CLOSE, 1, .text = "gone" },
        { CLOSE, 1, .text = "gone again" } },
      .over = true },
    { "a job that has not failed has no deadline", JOB_RUN, "ab", {
        { PASS, .who = 0 },
        { STALL, .who = 1000000 },
        { PASS, .who = 2000000 } },
      .over = false },
    { "MPI_Finalize makes an exit a success", JOB_RUN, "ab", {
        { INIT, .who = 0 }, { INIT, .who = 1 }, { FINALIZE, .who = 0 },
        { EXIT, 0, .actions = "ended 0|" } },
      .over = false },
    { "a process that is alone need not finalize", JOB_RUN, "a", {
        { INIT, .who = 0 },
        { EXIT, 0, .actions = "ended 0|" } },
      .over = false },

    /* Limits. */
    { "time fails a job however its processes then end, and they get ten seconds", JOB_RUN, "ab", {
        { INIT, .who = 0 }, { INIT, .who = 1 },
        { OVERTIME, 1, 1500, .actions = NEWS(LATE_B) STOP_BOTH },
        { OVERTIME, 0, .value = 1500 },
        { MPI_ABORT, 0, .value = 3 },
        { EXIT, 0, .actions = "ended 0|" },
        { PASS, .who = ORDER_TIME_GRACE_MS + LIFE_CLEAN_UP_MS - 500 },
        { EXIT, 1, .actions = "ended 1|" } },
      OUTCOME_FAILED, 124, LATE_B, false },
    { "it stops a job that has failed already, but is not the cause", JOB_RUN, "ab", {
        { EXIT, 0, 3, .actions = "ended 0 badly|" NEWS("rank 0 on a exited with status 3") },
        { OVERTIME, 1, 1500, .actions = NEWS(LATE_B) STOP_BOTH } },
      OUTCOME_FAILED, 3, "rank 0 on a exited with status 3", false },
    { "a rank that outgrows its memory ends the job", JOB_RUN, "ab", {
        { OUTGROW, 1, 1 << 30, .actions = "ended 1 badly|" NEWS("rank 1 on b " OUTGROWN) STOP_BOTH } },
      OUTCOME_FAILED, 137, "rank 1 on b " OUTGROWN, false },
    { "a command that does lets the others finish", JOB_EXEC, "ab", {
        { OUTGROW, 1, 1 << 30, .actions = "ended 1 badly|" NEWS("the command on b " OUTGROWN) } },
      OUTCOME_FAILED, 137, "the command on b " OUTGROWN, false },
    { "and a newcomer that does is not the job's failure", JOB_RUN, "a", {
        { ARRIVE, .text = "b" },
        { OUTGROW, 1, 1 << 30, .actions = "ended 1 badly|say added rank 0 on b " OUTGROWN "; the job goes on|" } },
      .over = false },

    /* A process fails. */
    { "ranks that exit badly finish apart, and only the first is reported", JOB_RUN, "ab", {
        { EXIT, 1, 3, .actions = "ended 1 badly|" NEWS("rank 1 on b exited with status 3") },
        { EXIT, 0, 4, .actions = "ended 0 badly|" } },
      OUTCOME_FAILED, 3, "rank 1 on b exited with status 3", false },
    { "commands are each reported, and the first gives the status", JOB_EXEC, "ab", {
        { DIE, 1, SIGKILL, .actions = "ended 1 badly|" NEWS("the command on b was killed by signal 9 (Killed)") },
        { EXIT, 0, 4, .actions = "ended 0 badly|" NEWS("the command on a exited with status 4") } },
      OUTCOME_FAILED, 137, "the command on b was killed by signal 9 (Killed)", false },
    { "a rank's death stops the job, and what follows is no news", JOB_RUN, "ab", {
        { DIE, 1, SIGKILL, .actions = "ended 1 badly|" NEWS("rank 1 on b was killed by signal 9 (Killed)") STOP_BOTH },
        { DIE, 0, SIGTERM, .actions = "ended 0|" } },
      OUTCOME_FAILED, 137, "rank 1 on b was killed by signal 9 (Killed)", false },
    { "a fatal failure after a mild one stops the job, and keeps the first status", JOB_RUN, "ab", {
        { EXIT, 0, 2, .actions = "ended 0 badly|" NEWS("rank 0 on a exited with status 2") },
        { DIE, 1, SIGKILL, .actions = "ended 1 badly|" NEWS("rank 1 on b was killed by signal 9 (Killed)") STOP_BOTH } },
      OUTCOME_FAILED, 2, "rank 0 on a exited with status 2", false },
    { "a missing program stops an MPI job", JOB_RUN, "ab", {
        { NEVER_START, 1, 127, "no x", "ended 1 badly|" NEWS("b: no x; install it there, or ship it with --copy") STOP_BOTH } },
      OUTCOME_FAILED, 127, "b: no x; install it there, or ship it with --copy", false },
    { "a command that cannot run leaves the others", JOB_EXEC, "ab", {
        { NEVER_START, 1, 126, "bad x", "ended 1 badly|" NEWS("b: bad x") } },
      OUTCOME_FAILED, 126, "b: bad x", false },
    { "an exit without MPI_Finalize is a failure", JOB_RUN, "ab", {
        { INIT, .who = 1 },
        { EXIT, 1, .actions = "ended 1 badly|" NEWS("rank 1 on b exited with status 0 before MPI_Finalize") STOP_BOTH } },
      OUTCOME_FAILED, 1, "rank 1 on b exited with status 0 before MPI_Finalize", false },
    { "a second MPI program in a script must finalize too", JOB_RUN, "ab", {
        { INIT, .who = 1 }, { FINALIZE, .who = 1 }, { INIT, .who = 1 },
        { EXIT, 1, 5, .actions = "ended 1 badly|" NEWS("rank 1 on b exited with status 5 before MPI_Finalize") STOP_BOTH } },
      OUTCOME_FAILED, 5, "rank 1 on b exited with status 5 before MPI_Finalize", false },
    { "an exit after another's MPI_Init is a failure", JOB_RUN, "ab", {
        { INIT, .who = 0 },
        { EXIT, 1, .actions = "ended 1 badly|" NEWS("rank 1 on b exited with status 0 before MPI_Init") STOP_BOTH } },
      OUTCOME_FAILED, 1, "rank 1 on b exited with status 0 before MPI_Init", false },
    { "an exit before another's MPI_Init becomes one then", JOB_RUN, "ab", {
        { EXIT, 1, .actions = "ended 1|" },
        { INIT, 0, .actions = NEWS("rank 1 on b exited before MPI_Init") STOP_BOTH } },
      OUTCOME_FAILED, 1, "rank 1 on b exited before MPI_Init", false },
    { "a bad request stops the job", JOB_RUN, "ab", {
        { MISBEHAVE, 0, 1, "wrote nonsense", NEWS("rank 0 on a wrote nonsense") STOP_BOTH },
        { MISBEHAVE, 1, 1, .text = "did too" } },
      OUTCOME_FAILED, 1, "rank 0 on a wrote nonsense", false },

    /* Aborts. */
    { "MPI_Abort gives its code", JOB_RUN, "ab", {
        { MPI_ABORT, 1, 7, .actions = NEWS("rank 1 on b aborted with code 7") STOP_BOTH },
        { EXIT, 1, 9, .actions = "ended 1|" } },
      OUTCOME_FAILED, 7, "rank 1 on b aborted with code 7", false },
    { "a negative code wraps", JOB_RUN, "a", {
        { MPI_ABORT, 0, -1, .actions = NEWS("rank 0 on a aborted with code -1") "stop a 15|" } },
      OUTCOME_FAILED, 255, "rank 0 on a aborted with code -1", false },
    { "a code that would wrap to 0 does not", JOB_RUN, "a", {
        { MPI_ABORT, 0, 256, .actions = NEWS("rank 0 on a aborted with code 256") "stop a 15|" } },
      OUTCOME_FAILED, 1, "rank 0 on a aborted with code 256", false },
    { "nor is code 0 a success", JOB_RUN, "a", {
        { MPI_ABORT, 0, 0, .actions = NEWS("rank 0 on a aborted with code 0") "stop a 15|" },
        { KILL, 2000, SIGTERM, .text = "late" } },
      OUTCOME_FAILED, 1, "rank 0 on a aborted with code 0", false },
    { "once an MPI rank has failed, the others get the exit timeout", JOB_RUN, "aa", {
        { INIT, .who = 0 }, { INIT, .who = 1 }, { FINALIZE, .who = 1 },
        { EXIT, 1, 3, .actions = "ended 1 badly|" NEWS("rank 1 on a exited with status 3") },
        { STALL, .who = 9750 },
        { STALL, 250, .actions = NEWS("ending the other ranks, which have not exited 10 s after that (--exit-timeout)")
                                 "stop a 15|" } },
      OUTCOME_FAILED, 3, "rank 1 on a exited with status 3", false },
    { "which is not for processes that never used MPI", JOB_RUN, "aa", {
        { EXIT, 1, 3, .actions = "ended 1 badly|" NEWS("rank 1 on a exited with status 3") },
        { PASS, .who = 100000 } },
      OUTCOME_FAILED, 3, "rank 1 on a exited with status 3", false },

    /* Nodes that are out. */
    { "a node is lost after the grace, which counts only with a quorum", JOB_RUN, "ab", {
        { AWAY, .who = 1 }, { PASS, .who = 30000 }, { STALL, .who = 600000 }, { PASS, .who = 29750 },
        { PASS, 250, .actions = "ended 1 badly|" NEWS(LOST_B) "stop a 15|" } },
      OUTCOME_FAILED, 1, LOST_B, false },
    { "each absence has the whole grace", JOB_RUN, "ab", {
        { AWAY, .who = 1 }, { PASS, .who = 59000 }, { BACK, .who = 1 }, { PASS, .who = 600000 },
        { AWAY, .who = 1 }, { PASS, .who = 59000 } },
      .over = false },
    { "a job of one node waits for it for ever", JOB_RUN, "aa", {
        { AWAY, .who = 0 }, { PASS, .who = 10000000 } },
      .over = false },
    { "unless it was given a grace", JOB_EXEC, "a", {
        { GIVE_GRACE, .who = 500 }, { AWAY, .who = 0 },
        { PASS, 500, .actions = "ended 0 badly|" NEWS("lost node a: it was out of the ring for 0.5 s, the job's --node-grace") } },
      OUTCOME_FAILED, 1, "lost node a: it was out of the ring for 0.5 s, the job's --node-grace", true },
    { "a member gets time to answer, however short the grace", JOB_RUN, "ab", {
        { GIVE_GRACE, .who = 0 }, { DEAF, .who = 1 }, { PASS, .who = 9750 },
        { AWAY, .who = 1 },
        { PASS, 0, .actions = "ended 1 badly|" NEWS("lost node b: it was out of the ring for 0 s, the job's --node-grace") "stop a 15|" } },
      OUTCOME_FAILED, 1, "lost node b: it was out of the ring for 0 s, the job's --node-grace", false },

    /* Lost nodes. */
    { "a lost node stops an MPI job, and is reported once", JOB_RUN, "abb", {
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lost node b: broke") "stop a 15|ended 2|" } },
      OUTCOME_FAILED, 1, "lost node b: broke", false },
    { "a lost node stops the other commands", JOB_EXEC, "ab", {
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lost node b: broke") "stop a 15|" } },
      OUTCOME_FAILED, 1, "lost node b: broke", false },
    { "a lost share is reported by its label, and the others finish", JOB_SCATTER, "ab", {
        { LABEL, 0, .text = "lines 1-3" }, { LABEL, 1, .text = "lines 4-6" },
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lines 4-6: lost node b: broke") },
        { PASS, .who = 60000 },
        { EXIT, 0, 2, .actions = "ended 0 badly|" NEWS("lines 1-3: the command on a exited with status 2") } },
      OUTCOME_FAILED, 1, "lines 4-6: lost node b: broke", false },
    { "an agent that gives up is heard to the end", JOB_RUN, "a", {
        { QUIT, 0, 0, "full disk", "ended 0 badly|" NEWS("lost node a: full disk") },
        { PASS, .who = 2000 },
        { CLOSE, 0, .text = "gone" } },
      OUTCOME_FAILED, 1, "lost node a: full disk", true },
    { "a node with nothing left to run is no loss", JOB_RUN, "ab", {
        { EXIT, 1, .actions = "ended 1|" },
        { CLOSE, 1, .text = "broke" } },
      .over = false },

    /* Kills and deadlines. */
    { "a kill gives the grace and time to clean up, and then gives up", JOB_RUN, "ab", {
        { KILL, 2000, SIGTERM, "told to", NEWS("told to") STOP_BOTH },
        { PASS, .who = 2000 },
        { DIE, 0, SIGKILL, .actions = "ended 0|" },
        { CLOSE, 0, 0, .text = "gone" },
        { STALL, .who = 60000 },
        { PASS, .who = 2750 },
        { PASS, 250, .actions = "ended 1|" } },
      OUTCOME_KILLED, 143, "told to", true },
    { "a second kill can only shorten the grace", JOB_RUN, "a", {
        { KILL, 60000, SIGUSR1, "save", NEWS("save") "stop a 10|" },
        { PASS, .who = 10000 },
        { KILL, 600000, SIGTERM, .text = "later" },
        { KILL, 1000, SIGTERM, .text = "sooner" },
        { PASS, .who = 3750 },
        { PASS, 250, .actions = "ended 0|" } },
      OUTCOME_KILLED, 138, "save", true },
    { "a reader that goes away kills in silence", JOB_RUN, "a", {
        { KILL, 2000, SIGPIPE, "no reader", "stop a 13|" } },
      OUTCOME_KILLED, 141, "no reader", false },
    { "a kill that comes after the end changes nothing", JOB_EXEC, "a", {
        { EXIT, 0, .actions = "ended 0|" },
        { CLOSE, 0, 0, .text = "gone" },
        { KILL, 2000, SIGTERM, .text = "told to" } },
      .over = true },

    /* Spawns. */
    { "a spawn returns when the last child has initialized", JOB_RUN, "a", {
        { SPAWN, 0, .text = "ab" },
        { INIT, .who = 1 }, { INIT, .who = 1 },
        { INIT, 2, .actions = "spawned by 0|" },
        { INIT, .who = 2 } },
      .over = false },
    { "until then a child's failure fails only the spawn", JOB_RUN, "a", {
        { SPAWN, 0, .text = "ab" },
        { NEVER_START, 2, 127, "no x", "ended 2 badly|say MPI_Comm_spawn failed: b: no x; install it there, or "
                                       "ship it with --copy or --copy-file|kill 1|refused 0|" },
        { DIE, 1, SIGKILL, .actions = "ended 1|" } },
      .over = false },
    { "a lone child must use MPI", JOB_RUN, "a", {
        { SPAWN, 0, .text = "b" },
        { EXIT, 1, .actions = "ended 1 badly|say MPI_Comm_spawn failed: added rank 0 on b exited with status 0 "
                              "before MPI_Init|refused 0|" } },
      .over = false },
    { "afterwards it fails the job", JOB_RUN, "a", {
        { SPAWN, 0, .text = "b" },
        { INIT, 1, .actions = "spawned by 0|" },
        { MPI_ABORT, 1, 3, .actions = NEWS("added rank 0 on b aborted with code 3") STOP_BOTH } },
      OUTCOME_FAILED, 3, "added rank 0 on b aborted with code 3", false },
    { "a node that is used again gets a new site", JOB_RUN, "ab", {
        { EXIT, 1, .actions = "ended 1|" },
        { PASS, 0, .actions = "stop b 15|" },
        { SPAWN, 0, .text = "b" },
        { CLOSE, 1, .text = "gone" },
        { INIT, 2, .actions = "spawned by 0|" } },
      .over = false },

    /* Elastic jobs. */
    { "a newcomer's failure ends only its world", JOB_RUN, "a", {
        { ARRIVE, .text = "bb" },
        { EXIT, 1, 3, .actions = "ended 1 badly|say added rank 0 on b exited with status 3; the job goes on|kill 2|" },
        { DIE, 2, SIGKILL, .actions = "ended 2|" } },
      .over = false },
    { "once admitted, it is the job's", JOB_RUN, "a", {
        { ARRIVE, .text = "b" }, { ADMIT, .who = 1 },
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lost node b: broke") "stop a 15|" } },
      OUTCOME_FAILED, 1, "lost node b: broke", false },
    { "a cancelled world fails nothing", JOB_RUN, "a", {
        { ARRIVE, .text = "ab" }, { ADMIT, .who = 1 },
        { CANCEL, 1, .actions = "kill 1|kill 2|" },
        { MPI_ABORT, 1, .value = 4 },
        { CLOSE, 1, 0, "broke", "ended 2|" } },
      .over = false },
    { "a member that has finalized may go with its node", JOB_RUN, "ab", {
        { ELASTIC, .who = 0 }, { INIT, .who = 1 }, { FINALIZE, .who = 1 },
        { CLOSE, 1, 0, "broke", "ended 1|" } },
      .over = false },
    { "but not before", JOB_RUN, "ab", {
        { ELASTIC, .who = 0 }, { INIT, .who = 1 },
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lost node b: broke") "stop a 15|" } },
      OUTCOME_FAILED, 1, "lost node b: broke", false },
    { "nor if it stayed to the end", JOB_RUN, "ab", {
        { ELASTIC, .who = 0 }, { INIT, .who = 1 }, { STAY, .who = 1 }, { FINALIZE, .who = 1 },
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lost node b: broke") "stop a 15|" } },
      OUTCOME_FAILED, 1, "lost node b: broke", false },
    { "nor in a job that is not elastic", JOB_RUN, "ab", {
        { INIT, .who = 1 }, { FINALIZE, .who = 1 },
        { CLOSE, 1, 0, "broke", "ended 1 badly|" NEWS("lost node b: broke") "stop a 15|" } },
      OUTCOME_FAILED, 1, "lost node b: broke", false },
    { "and a newcomer's loss is always told", JOB_RUN, "a", {
        { ELASTIC, .who = 0 }, { ARRIVE, .text = "b" }, { INIT, .who = 1 }, { FINALIZE, .who = 1 },
        { CLOSE, 1, 0, "broke", "ended 1 badly|say lost node b: broke; the job goes on|" } },
      .over = false },
};
/* clang-format on */

static struct life life;
static char actions[2048];
static uint64_t now_ms;

#define ACT(...) text_append(actions, sizeof actions, __VA_ARGS__)

static void say(void *context, const char *words)
{
    (void)context;
    ACT("say %s|", words);
}

static void stop_site(void *context, const struct job_site *site)
{
    (void)context;
    json_t *order = life_order(&life);
    ACT("stop %s %lld|", site->name, number_at(order, "signal"));
    json_decref(order);
}

static void kill_process(void *context, const struct job_process *process)
{
    (void)context;
    ACT("kill %" PRIu32 "|", process->number);
}

static void ended(void *context, const struct job_process *process, const char *failure)
{
    (void)context;
    ck_assert_int_eq(process->state, PROCESS_ENDED);
    ACT("ended %" PRIu32 "%s|", process->number, failure != NULL ? " badly" : "");
}

static const struct life_host host = { NULL, say, stop_site, kill_process, ended, NULL };

static void begin(enum job_kind kind)
{
    life_init(&life, kind, JOB,
              (struct life_limits){ LIFE_NODE_GRACE_MS, false, LIFE_EXIT_TIMEOUT_MS, 0 }, &host);
    now_ms = 1;
}

static const struct job_world *add_world(const char *nodes)
{
    const struct job_site *sites[WORLD_MAX];
    size_t size = strlen(nodes);
    for (size_t i = 0; i < size; i++) {
        int rank = nodes[i] - 'a';
        sites[i] = shape_find_site(&life.shape, rank);
        if (sites[i] == NULL)
            sites[i] = life_add_site(&life, "7-0", rank, (char[]){ nodes[i], '\0' });
        life_site_reach(&life, sites[i], SITE_REACHED);
    }
    return life_add_world(&life, sites, size);
}

static void pass(uint64_t duration_ms, bool quorate)
{
    for (uint64_t end_ms = now_ms + duration_ms;;) {
        uint64_t due_ms = life_tick(&life, now_ms, quorate);
        if (now_ms == end_ms)
            return;
        now_ms = MIN(due_ms, end_ms);
    }
}

static void kill_job(int signal, uint64_t grace_ms, const char *reason)
{
    json_t *order =
        order_to_end(OUTCOME_KILLED, JOBS_STATUS_SIGNALLED + signal, reason, signal, grace_ms);
    life_obey(&life, order);
    json_decref(order);
}

static void apply_to_site(const struct step *step, const struct job_site *site)
{
    json_t *order = step->event == QUIT ? order_to_give_up(step->text) : NULL;
    if (step->event == QUIT)
        life_site_stopping(&life, site, order);
    else if (step->event == STAY)
        life_set_has_member(&life, site, true);
    else if (step->event == CLOSE)
        life_site_lost(&life, site, step->text);
    else
        life_site_reach(&life, site,
                        step->event == AWAY   ? SITE_ABSENT
                        : step->event == DEAF ? SITE_UNREACHED
                                              : SITE_REACHED);
    json_decref(order);
}

static void apply_to_process(const struct step *step, const struct job_process *process)
{
    ck_assert_ptr_nonnull(process);
    if (step->event == LABEL)
        life_label(&life, process, step->text);
    else if (step->event == INIT)
        life_process_initialized(&life, process);
    else if (step->event == FINALIZE)
        life_process_finalized(&life, process);
    else if (step->event == MPI_ABORT)
        life_process_aborted(&life, process, step->value);
    else if (step->event == MISBEHAVE)
        life_process_failed(&life, process, step->value, "%s", step->text);
    else if (step->event == SPAWN)
        life_world_spawned(&life, add_world(step->text), process);
    else if (step->event == EXIT)
        life_process_exited(&life, process, step->value, 0);
    else if (step->event == OVERTIME)
        life_process_overtime(&life, process, (uint64_t)step->value);
    else if (step->event == OUTGROW)
        life_process_outgrew(&life, process, (uint64_t)step->value);
    else if (step->event == DIE)
        life_process_exited(&life, process, 0, step->value);
    else
        life_process_never_started(&life, process, step->value, step->text);
}

static void apply(const struct step *step)
{
    if (step->event == PASS || step->event == STALL)
        pass(step->who, step->event == PASS);
    else if (step->event == KILL)
        kill_job(step->value, step->who, step->text);
    else if (step->event == GIVE_GRACE)
        life.limits = (struct life_limits){ step->who, true, LIFE_EXIT_TIMEOUT_MS, 0 };
    else if (step->event == ELASTIC)
        life_become_elastic(&life);
    else if (step->event >= AWAY && step->event <= CLOSE)
        apply_to_site(step, table_at(&life.shape.sites, step->who));
    else if (step->event == ARRIVE)
        life_set_expendable(&life, add_world(step->text), true);
    else if (step->event == ADMIT)
        life_set_expendable(&life, table_at(&life.shape.worlds, step->who), false);
    else if (step->event == CANCEL)
        life_cancel(&life, table_at(&life.shape.worlds, step->who));
    else
        apply_to_process(step, table_at(&life.shape.processes, step->who));
}

static void play(const struct script *script, size_t steps)
{
    begin(script->kind);
    add_world(script->nodes);
    for (size_t i = 0; i < steps && script->steps[i].event != END_OF_SCRIPT; i++) {
        const struct step *step = &script->steps[i];
        actions[0] = '\0';
        const struct job_world *latest = life.shape.worlds.items[life.shape.worlds.count - 1];
        const struct job_process *spawner = latest->spawner;
        apply(step);
        if (spawner != NULL && latest->spawner == NULL)
            ACT("%s %" PRIu32 "|", latest->cancelled ? "refused" : "spawned by", spawner->number);
        ck_assert_msg(strcmp(actions, step->actions != NULL ? step->actions : "") == 0,
                      "%s: step %zu did \"%s\"", script->name, i + 1, actions);
    }
}

START_TEST(each_event_brings_its_actions_and_the_job_its_outcome)
{
    const struct script *script = &scripts[_i];
    play(script, STEPS_MAX);
    ck_assert_msg(life.outcome == script->outcome && life.status == script->status &&
                      strcmp(life.reason.text, script->reason != NULL ? script->reason : "") == 0,
                  "%s: outcome %d, status %d, \"%s\"", script->name, life.outcome, life.status,
                  life.reason.text);
    ck_assert_msg(life_is_over(&life) == script->over, "%s: over is wrong", script->name);
    enum job_limit named = strstr(life.reason.text, "(--time)") != NULL  ? LIMIT_TIME
                           : strstr(life.reason.text, "(--mem)") != NULL ? LIMIT_MEMORY
                                                                         : LIMIT_NONE;
    ck_assert_msg(life.limit == named, "%s: limit %d", script->name, life.limit);
    life_clear(&life);
}
END_TEST

START_TEST(a_kill_at_any_point_ends_everything_in_time_though_no_site_answers)
{
    for (size_t steps = 0; steps <= STEPS_MAX; steps++) {
        play(&scripts[_i], steps);
        int status = life.outcome != OUTCOME_DONE || life_is_over(&life)
                         ? life.status
                         : JOBS_STATUS_SIGNALLED + SIGTERM;
        kill_job(SIGTERM, ORDER_GRACE_MS, "told to");
        pass(ORDER_GRACE_MS + LIFE_CLEAN_UP_MS, true);
        ck_assert_msg(life_is_over(&life), "%s: not over after %zu", scripts[_i].name, steps);
        ck_assert_int_eq(life.status, status);
        for (size_t i = 0; i < life.shape.processes.count; i++) {
            const struct job_process *process = table_at(&life.shape.processes, i);
            ck_assert_int_eq(process->state, PROCESS_ENDED);
        }
        life_clear(&life);
    }
}
END_TEST

START_TEST(a_plan_at_any_point_gives_a_life_with_the_same_plan)
{
    for (size_t steps = 0; steps <= STEPS_MAX; steps++) {
        play(&scripts[_i], steps);
        json_t *plan = json_object(), *again = json_object();
        plan_update(plan, &life);
        json_t *record =
            json_pack("{si ss so}", "job", JOB, "kind", plan_kind_name(life.kind), "plan", plan);
        life_clear(&life);
        ck_assert(plan_restore(&life, record, &host));
        plan_update(again, &life);
        ck_assert_msg(json_equal(plan, again), "%s: differs after %zu", scripts[_i].name, steps);
        life_clear(&life);
        json_object_set_new(plan, "version", json_integer(PLAN_VERSION + 1));
        ck_assert(!plan_restore(&life, record, &host));
        life_clear(&life);
        json_decref(record);
        json_decref(again);
    }
}
END_TEST

START_TEST(a_process_is_starting_until_its_agent_says_otherwise)
{
    begin(JOB_RUN);
    const struct job_process *processes = add_world("ab")->processes;
    life_process_started(&life, &processes[1]);
    ck_assert_int_eq(processes[0].state, PROCESS_STARTING);
    ck_assert_int_eq(processes[1].state, PROCESS_RUNNING);
    life_clear(&life);
}
END_TEST

START_TEST(each_world_counts_its_sites_and_local_ranks_afresh)
{
    begin(JOB_RUN);
    add_world("ab");
    const struct job_world *world = add_world("cbcca");
    char layout[128] = "";
    for (const struct job_process *each = world->processes; each < world->processes + 5; each++)
        text_append(layout, sizeof layout, "%" PRIu32 ":%u@%u:%u/%u ", each->number, each->rank,
                    each->site_index, each->local_rank, each->local_size);
    ck_assert_str_eq(layout, "2:0@0:0/3 3:1@1:0/1 4:2@0:1/3 5:3@0:2/3 6:4@2:0/1 ");
    ck_assert_uint_eq(life.shape.sites.count, 3);
    life_clear(&life);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("life");
    TCase *cases = tcase_create("life");
    tcase_add_loop_test(cases, each_event_brings_its_actions_and_the_job_its_outcome, 0,
                        COUNT_OF(scripts));
    tcase_add_loop_test(cases, a_kill_at_any_point_ends_everything_in_time_though_no_site_answers,
                        0, COUNT_OF(scripts));
    tcase_add_loop_test(cases, a_plan_at_any_point_gives_a_life_with_the_same_plan, 0,
                        COUNT_OF(scripts));
    tcase_add_test(cases, a_process_is_starting_until_its_agent_says_otherwise);
    tcase_add_test(cases, each_world_counts_its_sites_and_local_ranks_afresh);
    suite_add_tcase(suite, cases);
    return suite;
}
