/* One job's processes on this node. */
#include "jobs/agent/site.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/cgroup.h"
#include "jobs/agent/descendants.h"
#include "jobs/agent/share.h"
#include "jobs/core/order.h"
#include "jobs/files/targets.h"
#include "jobs/protocol/caller.h"
#include "jobs/protocol/inheritance.h"
#include "jobs/protocol/roster.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* Nobody watches a queued job, so its notes go to its record too. */
static void say(const struct site *site, const char *words)
{
    readers_log(site->readers, AGENT_NOTE, 0, frames_text(words));
    if (fields_get(site->node, "grant") != NULL)
        account_note(site->account, words);
}

static void note(void *context, struct error *words)
{
    const struct site *site = context;
    error_wrap(words, "%s", fields_get(site->node, "node"));
    say(site, words->text);
}

/* The note names no node, so that ringctl says it once for them all. */
static void set_limits(struct site *site)
{
    const char *id = fields_get(site->node, "site");
    site->cgroup = cgroup_make(id);
    if (!limits_open(&site->limits, &site->setup, id, site->cgroup >= 0))
        return;
    struct error words;
    error_set(&words,
              "job %" PRIu64 ": where ringd has no memory cgroup, --mem is only checked ten times "
              "a second; see ringd-jobs(7)",
              site->workdir.job);
    say(site, words.text);
}

static uint64_t clear_attempt(void *context);

static int open_vault(struct site *site, struct error *error)
{
    const struct vault_hooks hooks = { site, site->account->hooks.send, clear_attempt, note };
    return fields_number(&site->setup, "restarts") > 0
               ? vault_open(&site->vault, site->loop, site->node, &site->setup, &hooks, error)
               : 0;
}

int site_set_up(struct site *site, const struct bytes *fields, struct error *error)
{
    const char *version = fields_get(fields, "version"), *holder = fields_get(fields, "holder");
    if (fields_get(site->node, "refusal") != NULL)
        return error_set(error, "%s", fields_get(site->node, "refusal"));
    if (version == NULL || strcmp(version, AGENT_VERSION) != 0 || !fields_get(fields, "caller") ||
        !fields_get(fields, "command"))
        return error_set(error, "it has another release of ringd than this ringctl; finish the "
                                "upgrade on every node");
    bytes_append(&site->setup, fields->data, fields->size);
    site->workdir.job = fields_number(fields, "job");
    if (holder != NULL)
        text_copy(site->readers->holder, sizeof site->readers->holder, holder);
    set_limits(site);
    if (inheritance_falls_short(fields, error))
        note(site, error);
    if (open_vault(site, error) < 0)
        return -1;
    /* Other accounts can read a channel, and send on it. */
    const char *channel = fields_get(fields, "channel");
    return channel != NULL && fields_get(site->node, "account") == NULL
               ? input_listen(&site->input, fields_get(site->node, "socket"), channel, error)
               : 0;
}

/* `entered` is what workdir_enter() has returned. */
static int settle_in(struct site *site, int entered, struct error *words)
{
    const char *caller = fields_get(&site->setup, "caller");
    site->in_namesake = entered == 0 && caller_is_elsewhere(&site->setup);
    if (site->in_namesake)
        caller_explain(words, caller, "this node");
    if (entered > 0 || (site->in_namesake && !site->is_told))
        note(site, words);
    site->supplied = entered >= 0;
    return MIN(entered, 0);
}

int site_enter(struct site *site, struct error *error)
{
    struct pulse *pulse = site->intake.pulse.wire != NULL ? &site->intake.pulse : NULL;
    return settle_in(site,
                     workdir_enter(&site->workdir, &site->intake.copies,
                                   fields_get(&site->setup, "caller"), pulse, error),
                     error);
}

int site_begin_task(struct site *site, const struct supply *supply, uint64_t batch,
                    struct error *error)
{
    int entered = workdir_begin_task(&site->workdir, supply, fields_get(&site->setup, "caller"),
                                     batch, error);
    return site->supplied ? MIN(entered, 0) : settle_in(site, entered, error);
}

int site_supply(struct site *site, struct wire *wire, const struct frame *frame,
                struct error *error)
{
    if (site->supplied || site->account->order != NULL ||
        (frame->type == AGENT_SETUP) != (site->setup.size == 0))
        return error_set(error, "its agent was set up out of order");
    if (frame->type == AGENT_SETUP) {
        site->intake = (struct intake){ &target_site, site->loop, site->node, &site->setup,
                                        .pulse.wire = wire };
        site->is_told = frame->number == 1;
        return site_set_up(site, &frame->payload, error);
    }
    if (intake_take(&site->intake, frame, error) < 0)
        return -1;
    return frame->type == AGENT_SUPPLIED ? site_enter(site, error) : 0;
}

void site_describe_supply(const struct site *site, struct bytes *fields)
{
    bytes_append(fields, site->setup.data, site->setup.size);
    fields_add(fields, "setup_bytes=%zu", site->setup.size);
    if (site->intake.copies.folder != NULL)
        fields_add(fields, "folder=%s", site->intake.copies.folder);
}

struct process *site_find(const struct site *site, uint32_t number)
{
    struct process *process = LIST_FIRST(&site->processes);
    while (process != NULL &&
           (process->pid == 0 || (process->number != number && number != AGENT_ANY_PROCESS)))
        process = LIST_NEXT(process, link);
    return process;
}

static struct process *find(void *site, uint32_t number)
{
    return site_find(site, number);
}

static unsigned free_place(const struct site *site)
{
    size_t count = 0;
    const struct process *process;
    LIST_FOREACH (process, &site->processes, link)
        count++;
    bool *taken = must(calloc(count + 1, sizeof *taken));
    LIST_FOREACH (process, &site->processes, link) {
        if (process->pid != 0 && process->place < count)
            taken[process->place] = true;
    }
    unsigned place = 0;
    while (taken[place])
        place++;
    free(taken);
    return place;
}

/* A later variable overrides an earlier one. */
static void describe_process(struct site *site, const struct bytes *own, struct bytes *fields)
{
    for (const char *value = NULL; (value = fields_next(site->node, "env", value)) != NULL;)
        fields_add(fields, "env=%s", value);
    if (fields_get(own, "pmi") != NULL)
        pmix_describe(&site->pmix, fields);
    bytes_append(fields, site->setup.data, site->setup.size);
    bytes_append(fields, own->data, own->size);
    for (const char *word = NULL; fields_get(own, "arg") == NULL &&
                                  (word = fields_next(&site->setup, "command", word)) != NULL;)
        fields_add(fields, "arg=%s", word);
    fields_add(fields, "place=%u", free_place(site));
    fields_add(fields, "env=" ROSTER_ENV_JOB "=%" PRIu64, site->workdir.job);
    fields_add(fields, "env=RING_AGENT=%d", getpid());
    fields_add(fields, "env=" ROSTER_ENV_SITE "=%s", fields_get(site->node, "site"));
    if (vault_is_open(&site->vault))
        fields_add(fields, "env=" PIECE_ENV_DIRECTORY "=%s", site->vault.shelf.saves);
    share_prepare(fields, site->node);
}

/* The copy that a process is to run, or NULL. Unless it names one, a command with the same last
 * component stands for the job's first program. */
static const char *find_copy(const struct workdir *workdir, const struct bytes *fields,
                             char path[PATH_MAX])
{
    const char *name = fields_get(fields, "copy"), *first = workdir->program;
    if (name != NULL) {
        workdir_find_program(workdir, name, path);
        return path;
    }
    return first != NULL && strcmp(basename(first), basename(fields_get(fields, "arg"))) == 0
               ? first
               : NULL;
}

/* A mistyped pattern would otherwise cost all the work in silence. */
static void note_missing_checkpoint(const struct site *site, uint64_t attempt)
{
    if (fields_get(&site->setup, "checkpoint") == NULL || vault_has_files(&site->vault))
        return;
    struct error words;
    error_set(&words,
              "job %" PRIu64 ": attempt %" PRIu64 " has no checkpoint, since no file that matches "
              "was complete; check --checkpoint, or have the program write one sooner",
              site->workdir.job, attempt);
    say(site, words.text);
}

static int join_attempt(struct site *site, const struct bytes *own, struct error *error)
{
    uint64_t attempt = fields_number(own, "attempt");
    const char *cause = fields_get(own, "cause");
    if (cause != NULL && attempt > 1 && attempt > site->vault.started) {
        readers_log(site->readers, AGENT_ATTEMPT, (uint32_t)attempt, frames_text(cause));
        note_missing_checkpoint(site, attempt);
    }
    return vault_begin(&site->vault, attempt, error) < 0 ? JOBS_STATUS_CANNOT_RUN : 0;
}

static void start(void *context, const struct frame *frame, struct bytes *ending)
{
    struct site *site = context;
    struct bytes fields = { 0 };
    describe_process(site, &frame->payload, &fields);
    for (const char *name = NULL; (name = fields_next(&fields, "shm", name)) != NULL;)
        fields_add(&site->segments, "shm=%s", name);
    char path[PATH_MAX];
    const char *copied = find_copy(&site->workdir, &fields, path);

    struct launched child;
    struct error error;
    int status = join_attempt(site, &frame->payload, &error);
    if (status == 0)
        status = limits_launch(&site->limits, frame->process, &fields, copied, site->cgroup, &child,
                               &error);
    unsigned place = (unsigned)fields_number(&fields, "place");
    bytes_clear(&fields);
    if (status != 0) {
        fields_add(ending, "status=%d", status);
        fields_add(ending, "error=%s", error.text);
        return;
    }
    if (child.fds[LAUNCH_STDIN] >= 0)
        input_connect(&site->input, child.fds[LAUNCH_STDIN]);
    struct process *process =
        process_create(site->loop, site->account, site->readers, frame->process, &child);
    process->place = place;
    if (fields_get(&frame->payload, "index") != NULL)
        process->index = (uint32_t)fields_number(&frame->payload, "index");
    LIST_INSERT_HEAD(&site->processes, process, link);
    process_pause(process, site->waits);
    if (site->paused)
        kill(-child.pid, SIGSTOP);
}

static void answer(void *context, uint32_t number, uint64_t request, const char *line)
{
    struct site *site = context;
    if (!pmix_answer(&site->pmix, request, line))
        process_write_pmi(site_find(site, number), line);
}

static void kill_one(void *context, uint32_t number)
{
    kill(-site_find(context, number)->pid, SIGKILL);
}

void site_signal(const struct site *site, int signal)
{
    const struct process *process;
    LIST_FOREACH (process, &site->processes, link) {
        if (process->pid != 0)
            kill(-process->pid, signal);
    }
}

/* Each is in a session of its own, where SIGTSTP would do nothing. */
void site_pause(struct site *site, bool paused)
{
    if (paused != site->paused && site->account->order == NULL)
        site_signal(site, paused ? SIGSTOP : SIGCONT);
    site->paused = paused;
}

/* Those that have met the limit themselves get no second SIGTERM. */
static void expire_all(const struct site *site)
{
    struct process *process;
    LIST_FOREACH (process, &site->processes, link)
        limits_expire(&site->limits, process, clock_now_ms());
}

/* A site that is given up gets no time to write anything, if its work may go on elsewhere. */
static void stop(void *context, const json_t *order)
{
    struct site *site = context;
    if (site->limits.grace_ms != 0 && json_object_get(order, "error") != NULL) {
        site_signal(site, SIGKILL);
    } else if (site->kill_ms == UINT64_MAX && order_limit(order) == LIMIT_TIME) {
        expire_all(site);
    } else if (site->kill_ms == UINT64_MAX) {
        site_signal(site, (int)number_at(order, "signal"));
        site_signal(site, SIGCONT);
    }
    site->kill_ms = MIN(site->kill_ms, clock_now_ms() + unsigned_at(order, "grace_ms"));
    site->cut_short |= !order_is_to_finish(order);
}

/* Returns whether it has ended now. */
static bool conclude(struct site *site, struct process *process)
{
    if (process->pid == 0 || !process->exited || !limits_release(&site->limits, process))
        return false;
    process_ended(process);
    pmix_process_ended(&site->pmix, process->number);
    return true;
}

void site_collect_children(struct site *site)
{
    int wait_status;
    for (pid_t pid; (pid = waitpid(-1, &wait_status, WNOHANG)) > 0;) {
        struct process *process = LIST_FIRST(&site->processes);
        while (process != NULL && process->pid != pid)
            process = LIST_NEXT(process, link);
        if (process != NULL) {
            process->exited = true;
            process->wait_status = wait_status;
            if (wait_status != 0)
                site->death_ms = MIN(site->death_ms, clock_now_ms());
            conclude(site, process);
        }
    }
}

static void forget(const struct site *site, struct process *process)
{
    uint32_t index = process->index;
    LIST_REMOVE(process, link);
    process_destroy(process);
    /* A log that has nothing else needs no file. */
    if (site->readers->log.end > 0)
        readers_log(site->readers, AGENT_CLOSED, index, frames_text(""));
}

/* Once every process has ended: remove all that they have left running, or in memory. */
static uint64_t clear_attempt(void *context)
{
    struct site *site = context;
    descendants_kill();
    for (struct process *process = LIST_FIRST(&site->processes), *next; process; process = next) {
        next = LIST_NEXT(process, link);
        forget(site, process);
    }
    pmix_close(&site->pmix);
    for (const char *name = NULL; (name = fields_next(&site->segments, "shm", name)) != NULL;)
        shm_unlink(name);
    bytes_clear(&site->segments);
    uint64_t death_ms = site->death_ms;
    site->death_ms = UINT64_MAX;
    return death_ms;
}

static void clean_up(struct site *site)
{
    struct error words;
    error_set(&words, "the job left a process that held its output open; that was ended after %d s",
              SITE_LINGER_MS / 1000);
    if (!LIST_EMPTY(&site->processes) && !site->cut_short)
        note(site, &words);
    clear_attempt(site);
    vault_close(&site->vault);
    if (site->cgroup >= 0)
        cgroup_remove(fields_get(site->node, "site"));
    if (workdir_clean(&site->workdir)) {
        error_set(&words, "the files that the job wrote are in %s", site->workdir.path);
        note(site, &words);
    }
    site->copied_bytes = copy_total_bytes(&site->intake.copies);
    intake_close(&site->intake);
    input_close(&site->input);
    site->readers->final = true;
    account_clean(site->account, site->readers->log.end);
}

/* Returns whether any still runs. */
static bool tend_processes(struct site *site, bool waits)
{
    bool any = false;
    for (struct process *process = LIST_FIRST(&site->processes), *next; process; process = next) {
        next = LIST_NEXT(process, link);
        any |= process->pid != 0;
        if (process->pid == 0 && process_is_silent(process))
            forget(site, process);
        else if (waits != site->waits)
            process_pause(process, waits);
    }
    return any;
}

static uint64_t step_processes(const struct site *site, uint64_t now_ms)
{
    uint64_t due_ms = UINT64_MAX;
    struct process *process;
    LIST_FOREACH (process, &site->processes, link) {
        uint64_t next_ms = process_step(process, now_ms);
        due_ms = MIN(due_ms, next_ms);
    }
    return due_ms;
}

static uint64_t step_limits(struct site *site, uint64_t now_ms)
{
    uint64_t due_ms = limits_step(&site->limits, LIST_FIRST(&site->processes), now_ms);
    struct process *process;
    LIST_FOREACH (process, &site->processes, link)
        due_ms = conclude(site, process) ? now_ms : due_ms;
    return due_ms;
}

static uint64_t step_life(struct site *site, uint64_t now_ms, bool waits)
{
    bool running = tend_processes(site, waits), waited = site->waits;
    site->waits = waits;
    if (site->account->order == NULL)
        return step_processes(site, now_ms);
    if (site->account->clean)
        return UINT64_MAX;
    if (running && now_ms >= site->kill_ms)
        site_signal(site, SIGKILL);
    if (running)
        return now_ms >= site->kill_ms ? UINT64_MAX : site->kill_ms;

    /* Time that output has to wait for its reader does not count. */
    if (site->cut_short)
        site->linger_ms = MIN(site->linger_ms, now_ms + SITE_STOPPED_LINGER_MS);
    else if (site->linger_ms == UINT64_MAX || waits || waited)
        site->linger_ms = now_ms + SITE_LINGER_MS;
    if (!LIST_EMPTY(&site->processes) && now_ms < site->linger_ms)
        return site->linger_ms;
    clean_up(site);
    return UINT64_MAX;
}

uint64_t site_step(struct site *site, uint64_t now_ms, bool waits)
{
    uint64_t limits_ms = step_limits(site, now_ms);
    uint64_t life_ms = step_life(site, now_ms, waits);
    uint64_t vault_ms = vault_step(&site->vault, now_ms);
    return MIN(MIN(limits_ms, life_ms), vault_ms);
}

void site_open(struct site *site, sd_event *loop, const struct bytes *node, struct account *account,
               struct readers *readers)
{
    *site = (struct site){
        .loop = loop,
        .node = node,
        .account = account,
        .readers = readers,
        .workdir = { .state_dir = fields_get(node, "state"), .site = fields_get(node, "site") },
        .input = { .loop = loop, .readers = readers },
        .pmix = { loop, readers, node, find, .context = site },
        .cgroup = -1,
        .kill_ms = UINT64_MAX,
        .death_ms = UINT64_MAX,
        .linger_ms = UINT64_MAX,
    };
    account->hooks =
        (struct account_hooks){ site, account->hooks.send, start, answer, kill_one, stop };
}
