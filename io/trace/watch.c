/* What this process is seen to do with one file. */
#include "io/trace/watch.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    DESCRIPTORS_MAX = 1 << 20, /* Linux's own default limit; the table's pages are seldom touched */
};

struct watch {
    char *name;
    pthread_mutex_t lock; /* guards the rest */
    int64_t origin_ns;    /* of the lanes; 0 until they begin */
    int64_t since_ns;     /* up to when time has been counted */

    int calls;           /* of MPI, or blocking system calls, that are under way */
    int system_calls;    /* under way, asynchronous ones included */
    int pending[IO_OPS]; /* nonblocking calls */
    enum io_activity activity;
    enum io_op op;
    struct io_transfers *transfers; /* what system calls now serve, or NULL */

    struct io_measure measure; /* of the latest call */
    int64_t unmeasured_disk_ns;
    struct io_tally tally;
};

/* A descriptor leads to a place in `watches`, counted from 1. */
static struct watch *_Atomic watches[WATCHES_MAX];
static _Atomic uint8_t places[DESCRIPTORS_MAX];
static _Atomic int highest_fd;
static _Atomic bool has_seen_romio;

static _Thread_local struct watch *entered;

struct watch *watch_open(const char *name)
{
    struct watch *watch = calloc(1, sizeof *watch);
    if (watch == NULL)
        return NULL;
    pthread_mutex_init(&watch->lock, NULL);
    watch->name = name == NULL ? NULL : strdup(name);
    for (size_t i = 0; i < WATCHES_MAX && watch->name != NULL; i++) {
        if (atomic_compare_exchange_strong(&watches[i], &(struct watch *){ NULL }, watch))
            return watch;
    }
    free(watch->name);
    free(watch);
    return NULL;
}

static uint8_t place_of(const struct watch *watch)
{
    uint8_t place = 1;
    while (watches[place - 1] != watch)
        place++;
    return place;
}

void watch_close(struct watch *watch)
{
    if (watch == NULL)
        return;
    uint8_t place = place_of(watch);
    for (int fd = 0; fd <= highest_fd; fd++) {
        if (places[fd] == place)
            places[fd] = 0;
    }
    watches[place - 1] = NULL;
    free(watch->name);
    free(watch);
}

/* Take the lock, and count the time since the last change of state. An asynchronous transfer is
 * disk time only while the program is in a call, and so kept by it. */
static void catch_up(struct watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    int64_t from_ns = watch->since_ns;
    watch->since_ns = clock_now_ns();
    if (watch->calls == 0)
        return;
    int64_t span_ns = watch->since_ns - from_ns;
    int64_t disk_ns = watch->system_calls > 0 ? span_ns : 0;
    watch->tally.mpi_ns[watch->activity] += span_ns;
    watch->tally.disk_ns[watch->activity] += disk_ns;
    watch->measure.disk_ns += disk_ns;
    watch->unmeasured_disk_ns += disk_ns;
    if (watch->transfers != NULL) {
        watch->transfers->mpi_ns += span_ns;
        watch->transfers->disk_ns += disk_ns;
    }
    if (watch->origin_ns != 0) {
        from_ns -= watch->origin_ns;
        io_lane_add(&watch->tally.mpi_lane, from_ns, from_ns + span_ns);
        io_lane_add(&watch->tally.disk_lane, from_ns, from_ns + disk_ns);
    }
}

int64_t watch_start(struct watch *watch)
{
    catch_up(watch);
    int64_t origin_ns = watch->origin_ns = watch->since_ns;
    pthread_mutex_unlock(&watch->lock);
    return origin_ns;
}

static bool has_background(const struct watch *watch)
{
    return watch->system_calls + watch->pending[IO_WRITE] + watch->pending[IO_READ] > 0;
}

void watch_enter(struct watch *watch, enum io_activity activity, enum io_op op)
{
    entered = watch;
    catch_up(watch);
    watch->activity = activity;
    if ((int)activity < IO_MANNERS) {
        watch->op = op;
        watch->transfers = &watch->tally.transfers[activity][op];
    } else if (!has_background(watch)) {
        watch->transfers = NULL;
    }
    watch->measure = (struct io_measure){
        .sight = watch->calls > 0 || has_background(watch) ? IO_SIGHT_MIXED : IO_SIGHT_WHOLE,
        .entered_ns = watch->since_ns,
    };
    watch->calls++;
    pthread_mutex_unlock(&watch->lock);
}

void watch_leave(struct watch *watch, struct io_measure *measure)
{
    entered = NULL;
    catch_up(watch);
    watch->calls--;
    if (measure != NULL) {
        *measure = watch->measure;
        measure->left_ns = watch->since_ns;
        measure->earlier_disk_ns = watch->unmeasured_disk_ns - measure->disk_ns;
        if (has_background(watch))
            measure->sight = IO_SIGHT_MIXED;
        watch->unmeasured_disk_ns = 0;
    }
    pthread_mutex_unlock(&watch->lock);
}

void watch_count(struct watch *watch, enum io_activity manner, enum io_op op, int64_t bytes)
{
    pthread_mutex_lock(&watch->lock);
    watch->tally.transfers[manner][op].calls++;
    watch->tally.transfers[manner][op].bytes += bytes;
    pthread_mutex_unlock(&watch->lock);
}

void watch_pending(struct watch *watch, enum io_op op, int change)
{
    pthread_mutex_lock(&watch->lock);
    watch->pending[op] += change;
    pthread_mutex_unlock(&watch->lock);
}

void watch_read(struct watch *watch, struct io_tally *tally)
{
    pthread_mutex_lock(&watch->lock);
    *tally = watch->tally;
    pthread_mutex_unlock(&watch->lock);
}

bool watch_has_seen_romio(void)
{
    return has_seen_romio;
}

/* MPI opens files of its own too, as for the shared pointer. It opens the program's by the name
 * that it was given, less any prefix such as "ufs:", and some ranks only when they first need it.
 */
static void opened(int fd, const char *path)
{
    const char *hints = getenv("ROMIO_HINTS");
    if (strcmp(path, hints != NULL ? hints : "/etc/romio-hints") == 0)
        has_seen_romio = true;
    if (entered == NULL || fd < 0 || fd >= DESCRIPTORS_MAX)
        return;
    const char *colon = strchr(entered->name, ':');
    if (strcmp(path, entered->name) != 0 && (colon == NULL || strcmp(path, colon + 1) != 0))
        return;
    places[fd] = place_of(entered);
    for (int highest = highest_fd; highest < fd;)
        atomic_compare_exchange_weak(&highest_fd, &highest, fd);
}

static struct watch *find(int fd)
{
    uint8_t place = fd >= 0 && fd <= highest_fd ? places[fd] : 0;
    return place == 0 ? NULL : watches[place - 1];
}

static void closing(int fd)
{
    if (find(fd) != NULL)
        places[fd] = 0;
}

/* MPI may do a nonblocking call's work inside any other of its functions, so a blocking system call
 * is time in MPI wherever it is made. */
static void begin(struct watch *watch, bool asynchronous)
{
    catch_up(watch);
    watch->system_calls++;
    watch->calls += !asynchronous;
    pthread_mutex_unlock(&watch->lock);
}

static void add_transfer(struct watch *watch, const struct trace_transfer *transfer)
{
    struct io_load load = { transfer->result, transfer->offset,
                            transfer->offset + transfer->result - 1 };
    io_load_add(&watch->tally.moved[transfer->op], load);
    watch->tally.system_calls++;
    if (watch->transfers == NULL)
        return;
    if (transfer->op == watch->op) {
        watch->transfers->system_calls++;
        watch->transfers->moved_bytes += load.bytes;
        io_load_add(&watch->measure.moved, load);
        if (transfer->is_short && transfer->op == IO_READ)
            watch->measure.sight = MIN(watch->measure.sight, IO_SIGHT_SHORT);
    } else if (transfer->op == IO_READ && watch->pending[IO_READ] == 0) {
        watch->transfers->read_back_bytes += load.bytes;
    }
}

static void end(struct watch *watch, bool asynchronous, const struct trace_transfer *transfer)
{
    catch_up(watch);
    watch->system_calls--;
    watch->calls -= !asynchronous;
    if (transfer != NULL && transfer->result >= 0)
        add_transfer(watch, transfer);
    pthread_mutex_unlock(&watch->lock);
}

const struct trace_system watch_system = { opened, closing, find, begin, end };
