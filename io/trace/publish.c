/* Handing records to the local daemon. */
#include "io/trace/publish.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    /* Between passes over the reports, unless a flush is waiting. Within these bounds, a pause is
     * a thousand times the work of the pass before it. A hundred listed calls take 2 ms or more. */
    PAUSE_MIN_MS = 2000,
    PAUSE_MAX_MS = 5000,
    FLUSH_MS = 10000,
    PUT_TRIES = 3, /* in one pass, while the daemon is there but cuts the request off */
};

struct report {
    TAILQ_ENTRY(report) entry;
    struct io_record *record;
    unsigned number;
    bool changed;
    bool closed;
};

/* Copied at load, since the program may change its environment. */
static char job[32];
static char node[256];
static char socket_path[PATH_MAX];

static struct {
    pthread_mutex_t lock; /* guards all that follows, and every report */
    pthread_cond_t news;
    _Atomic pid_t owner; /* the process that has the thread; a forked child does not */
    TAILQ_HEAD(, report) reports;
    unsigned opened;
    json_t *untraced; /* files by reason */
    bool untraced_changed;
    uint64_t changes;   /* made so far */
    uint64_t attempted; /* of those, how many a finished pass has seen */
    uint64_t awaited;   /* and how many a flush has asked for */
    uint64_t flushed;   /* and has waited for, in vain or not */
    bool retry;
} shared = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .news = PTHREAD_COND_INITIALIZER,
    .reports = TAILQ_HEAD_INITIALIZER(shared.reports),
};

static void copy_variable(char *to, size_t size, const char *name)
{
    const char *value = getenv(name);
    text_copy(to, size, value == NULL ? "" : value);
}

__attribute__((constructor)) static void read_environment(void)
{
    copy_variable(job, sizeof job, "RING_JOB");
    copy_variable(node, sizeof node, "RING_NODE");
    copy_variable(socket_path, sizeof socket_path, "RING_SOCKET");
}

bool publish_is_possible(void)
{
    return job[0] != '\0' && socket_path[0] != '\0';
}

const char *publish_node(void)
{
    return node;
}

/* Wait for news. Returns false once the deadline has passed. */
static bool wait_until(uint64_t deadline_ms)
{
    struct timespec deadline = { (time_t)(deadline_ms / 1000),
                                 (long)(deadline_ms % 1000) * 1000000 };
    return pthread_cond_clockwait(&shared.news, &shared.lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool store(struct ring_client **client, const char *key, json_t *value)
{
    for (int tries = 0; tries < PUT_TRIES; tries++) {
        int result = *client != NULL ? 0 : ring_connect(socket_path, client);
        if (result == 0)
            result = ring_registry_put(*client, key, json_incref(value), RING_REGISTRY_HISTORY);
        if (result == 0)
            return true;
        ring_close(*client);
        *client = NULL;
        if (result != RING_ECLOSED && result != RING_EREFUSED && result != RING_EUNKNOWN)
            break;
    }
    return false;
}

/* Store `value`, whose reference is taken. Called with the lock, which it lets go meanwhile. */
static bool put(struct ring_client **client, unsigned number, json_t *value)
{
    char key[RING_REGISTRY_KEY_MAX];
    snprintf(key, sizeof key, IO_KEY_FILE "%s/%s/%d/%u", job, node, (int)shared.owner, number);
    pthread_mutex_unlock(&shared.lock);
    bool stored = store(client, key, value);
    json_decref(value);
    pthread_mutex_lock(&shared.lock);
    return stored;
}

/* Only this thread removes reports, so its place in the list holds while the lock is let go. */
static void publish_changes(struct ring_client **client)
{
    shared.retry = false;
    struct report *next;
    for (struct report *report = TAILQ_FIRST(&shared.reports); report != NULL; report = next) {
        if (report->changed) {
            report->changed = false;
            if (!put(client, report->number, io_record_json(report->record)))
                report->changed = shared.retry = true;
        }
        next = TAILQ_NEXT(report, entry);
        if (report->closed && !report->changed) {
            TAILQ_REMOVE(&shared.reports, report, entry);
            io_record_destroy(report->record);
            free(report);
        }
    }
    if (shared.untraced_changed) {
        shared.untraced_changed = false;
        if (!put(client, 0,
                 json_pack("{s:i, s:o}", "version", IO_RECORD_VERSION, "untraced",
                           json_deep_copy(shared.untraced))))
            shared.untraced_changed = shared.retry = true;
    }
}

static int64_t worked_us(void)
{
    struct timespec worked;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &worked);
    return (int64_t)worked.tv_sec * 1000000 + worked.tv_nsec / 1000;
}

static void *publisher(void *unused)
{
    (void)unused;
    struct ring_client *client = NULL;
    pthread_mutex_lock(&shared.lock);
    for (;;) {
        while (shared.attempted == shared.changes && !shared.retry)
            pthread_cond_wait(&shared.news, &shared.lock);
        uint64_t changes = shared.changes;
        int64_t before_us = worked_us();
        publish_changes(&client);
        int64_t pause_ms = worked_us() - before_us;
        shared.attempted = changes;
        pthread_cond_broadcast(&shared.news);
        uint64_t resume_ms = clock_deadline_ms((int)MIN(MAX(pause_ms, PAUSE_MIN_MS), PAUSE_MAX_MS));
        while (shared.awaited <= shared.attempted && wait_until(resume_ms))
            continue;
    }
    return NULL;
}

/* The thread starts with the first change, and takes none of the program's signals. */
static void start_publisher(void)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, publisher, NULL) == 0) {
        pthread_setname_np(thread, "ringd-iotrace");
        pthread_detach(thread);
        shared.owner = getpid();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void announce_and_unlock(void)
{
    if (shared.owner == 0)
        start_publisher();
    if (shared.changes++ == shared.attempted)
        pthread_cond_broadcast(&shared.news);
    pthread_mutex_unlock(&shared.lock);
}

struct report *publish_open(struct io_record *record)
{
    struct report *report = record == NULL ? NULL : calloc(1, sizeof *report);
    if (report == NULL) {
        io_record_destroy(record);
        return NULL;
    }
    report->record = record;
    pthread_mutex_lock(&shared.lock);
    report->number = ++shared.opened;
    TAILQ_INSERT_TAIL(&shared.reports, report, entry);
    publish_edited(report);
    return report;
}

struct io_record *publish_edit(struct report *report)
{
    pthread_mutex_lock(&shared.lock);
    return report->record;
}

void publish_edited(struct report *report)
{
    report->changed = true;
    announce_and_unlock();
}

void publish_close(struct report *report)
{
    if (report == NULL)
        return;
    io_record_close(publish_edit(report));
    report->closed = true;
    publish_edited(report);
}

void publish_untraced(const char *reason)
{
    if (!publish_is_possible())
        return;
    pthread_mutex_lock(&shared.lock);
    if (shared.untraced == NULL)
        shared.untraced = json_object();
    json_int_t count = number_at(shared.untraced, reason);
    json_object_set_new(shared.untraced, reason, json_integer(count + 1));
    shared.untraced_changed = true;
    announce_and_unlock();
}

static void ask_for_pass(void)
{
    if (shared.awaited == shared.changes)
        return;
    shared.awaited = ++shared.changes; /* one more pass, even if the last one failed */
    pthread_cond_broadcast(&shared.news);
}

void publish_hurry(void)
{
    pthread_mutex_lock(&shared.lock);
    ask_for_pass();
    pthread_mutex_unlock(&shared.lock);
}

/* Also run at exit, for a program that never calls MPI_Finalize. It waits once for any change. */
__attribute__((destructor)) void publish_flush(void)
{
    if (shared.owner != getpid())
        return;
    /* The caller may be a signal handler that interrupted the lock's holder. */
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    if (pthread_mutex_timedlock(&shared.lock, &limit) != 0)
        return;
    ask_for_pass();
    if (shared.flushed < shared.awaited) {
        shared.flushed = shared.awaited;
        uint64_t deadline_ms = clock_deadline_ms(FLUSH_MS);
        while (shared.attempted < shared.awaited && wait_until(deadline_ms))
            continue;
    }
    pthread_mutex_unlock(&shared.lock);
}
