/* Handing records to the local daemon. */
#include "io/trace/publish.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "io/model/traffic.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

enum {
    /* Between passes over the reports, unless a flush is waiting. Within these bounds, a pause is
     * a thousand times the work of the pass before it. */
    PAUSE_FIRST_MS = 1000, /* after a quiet time, so that a short job stores its records once */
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

/* Copied at the start, since the program may change its environment. */
static char job[32];
static char node[256];
static char socket_path[PATH_MAX];
static int64_t process_started_ns;

static struct {
    pthread_mutex_t lock; /* guards all that follows, and every report */
    pthread_cond_t news;
    _Atomic pid_t owner; /* the process that has the thread; a forked child does not */
    TAILQ_HEAD(, report) reports;
    unsigned opened;
    json_t *untraced; /* files by reason */
    bool untraced_changed;
    json_t *traffic;    /* by node */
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

void publish_prepare(int64_t started_ns)
{
    process_started_ns = started_ns;
    shared.traffic = json_object();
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

static bool store(struct ring_client **client, const char *key, json_t *value, unsigned flags)
{
    for (int tries = 0; tries < PUT_TRIES; tries++) {
        int result = *client != NULL ? 0 : ring_connect(socket_path, client);
        if (result == 0)
            result = ring_registry_put(*client, key, json_incref(value), flags);
        if (result == 0)
            return true;
        ring_close(*client);
        *client = NULL;
        if (result != RING_ECLOSED && result != RING_EREFUSED && result != RING_EUNKNOWN)
            break;
    }
    return false;
}

/* Store `value`, whose reference is taken, with how long the process has run. Called with the lock,
 * which it lets go meanwhile. */
static bool put(struct ring_client **client, unsigned number, json_t *value)
{
    char key[RING_REGISTRY_KEY_MAX];
    snprintf(key, sizeof key, IO_KEY_FILE "%s/%s/%d/%u", job, node, (int)shared.owner, number);
    json_object_set_new(value, "ran_us",
                        json_integer((clock_now_ns() - process_started_ns) / 1000));
    pthread_mutex_unlock(&shared.lock);
    bool stored = store(client, key, value, RING_REGISTRY_HISTORY);
    json_decref(value);
    pthread_mutex_lock(&shared.lock);
    return stored;
}

/* Only this thread removes reports, so its place in the list holds while the lock is let go. The
 * last pass stores something in any case, for the length of the job. */
static void publish_changes(struct ring_client **client, bool is_last)
{
    bool owes_time = is_last;
    struct report *next;
    for (struct report *report = TAILQ_FIRST(&shared.reports); report != NULL; report = next) {
        if (report->changed) {
            report->changed = owes_time = false;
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
    if (shared.untraced_changed || owes_time) {
        shared.untraced_changed = false;
        if (!put(client, 0,
                 json_pack("{s:i, s:o*}", "version", IO_RECORD_VERSION, "untraced",
                           json_deep_copy(shared.untraced))))
            shared.untraced_changed = shared.retry = true;
    }
}

/* The traffic's entry as it was last offered, and when. */
struct offered {
    json_t *entry;
    uint64_t at_ms;
};

/* Called with the lock, which it lets go meanwhile. Passes go on until the rates are down to 0. */
static void publish_traffic(struct ring_client **client, struct offered *offered)
{
    uint64_t now_ms = clock_now_ms();
    json_t *entry = io_traffic_entry(strtoll(job, NULL, 10), shared.traffic, offered->entry,
                                     (int64_t)(now_ms - offered->at_ms));
    bool changed = !json_equal(entry, offered->entry);
    json_decref(offered->entry);
    *offered = (struct offered){ entry, now_ms };
    if (!changed)
        return;
    char key[RING_REGISTRY_KEY_MAX];
    snprintf(key, sizeof key, IO_KEY_TRAFFIC "%s/%s/%d", job, node, (int)shared.owner);
    pthread_mutex_unlock(&shared.lock);
    store(client, key, entry, 0);
    pthread_mutex_lock(&shared.lock);
    shared.retry = true;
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
    struct offered offered = { NULL, clock_now_ms() };
    pthread_mutex_lock(&shared.lock);
    for (int64_t pause_ms = PAUSE_FIRST_MS;;) {
        uint64_t resume_ms = clock_deadline_ms((int)pause_ms);
        while (shared.awaited <= shared.attempted && wait_until(resume_ms))
            continue;
        if (shared.attempted == shared.changes && !shared.retry) {
            while (shared.attempted == shared.changes)
                pthread_cond_wait(&shared.news, &shared.lock);
            offered.at_ms = clock_now_ms();
            pause_ms = PAUSE_FIRST_MS;
            continue;
        }
        uint64_t changes = shared.changes;
        bool is_last = shared.awaited > shared.attempted;
        int64_t before_us = worked_us();
        shared.retry = false;
        if (!is_last)
            publish_traffic(&client, &offered);
        publish_changes(&client, is_last);
        pause_ms = MIN(MAX(worked_us() - before_us, PAUSE_MIN_MS), PAUSE_MAX_MS);
        shared.attempted = changes;
        pthread_cond_broadcast(&shared.news);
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

void publish_tally(struct report *report, int rank, const struct io_tally *tally)
{
    if (report == NULL)
        return;
    int64_t grown[IO_OPS];
    const char *its_node = io_record_tally(publish_edit(report), rank, tally, grown);
    io_traffic_add(shared.traffic, its_node, grown);
    publish_edited(report);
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
    add_at(shared.untraced, reason, 1);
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
