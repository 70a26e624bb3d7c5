/* The thread that writes the state directory. */
#include "daemon/cluster/disk.h"

#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/cluster/state.h"
#include "daemon/warnings.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/stream.h"
#include "lib/base/text.h"

#define FULL_BYTES (256 * KIB)

enum {
    SLOW_MS = 500,  /* for one save */
    RETRY_MS = 500, /* after a failure */
    WATCH_MS = 2000,
};

static bool is_full(const char *directory)
{
    struct statvfs space;
    return statvfs(directory, &space) == 0 && space.f_blocks > 0 &&
           space.f_bavail * space.f_frsize < FULL_BYTES;
}

static bool has_work(const struct disk_order *order)
{
    return order->state || order->key_file || order->file;
}

/* Add to the thread's own order what the loop has ordered since. Returns whether there was any. */
static bool take_order(struct disk *disk, struct disk_order *order)
{
    bool any = has_work(&disk->order);
    if (disk->order.state) {
        free(order->state);
        order->state = disk->order.state;
        order->serial = disk->order.serial;
    }
    if (disk->order.key_file) {
        order->key_file = disk->order.key_file;
        order->key = disk->order.key;
    }
    if (disk->order.file) {
        order->file = disk->order.file;
        order->text = disk->order.text;
        order->offset = disk->order.offset;
    }
    explicit_bzero(&disk->order, sizeof disk->order);
    return any;
}

static int write_file(struct disk_order *order, struct error *why)
{
    const struct bytes *text = &order->text;
    if ((order->offset == 0
             ? file_replace(order->file, text->data, text->size)
             : file_write_end(order->file, (off_t)order->offset, text->data, text->size)) != 0) {
        int failure = errno;
        error_set(why, "cannot write %s: %s; what it held is intact", order->file,
                  strerror(failure));
        return failure;
    }
    order->file = NULL;
    bytes_clear(&order->text);
    return 0;
}

/* For a thread that has nothing to write again. Only the time counts, so a failure is ignored. */
static void write_sample(const char *directory)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/timing", directory);
    file_replace(path, "\n", 1);
    unlink(path);
}

/* Returns 0 or an errno value. The state is kept, to be written again. */
static int carry_out(const char *directory, struct disk_order *order, struct error *why)
{
    if (!has_work(order))
        write_sample(directory);
    if (order->file)
        return write_file(order, why);
    if (order->key_file && key_save(&order->key, order->key_file, why) != 0)
        return errno != 0 ? errno : EIO;
    order->key_file = NULL;
    explicit_bzero(&order->key, sizeof order->key);
    return order->state && state_write(directory, order->state, why) != 0 ? errno : 0;
}

/* This, run_errand() and rest() are called with the lock, and release it meanwhile. A write that is
 * only timed is not `awaited`, and must not pass for one that was ordered while it went on. */
static void write_order(struct disk *disk, struct disk_order *order, bool awaited)
{
    struct disk_news *news = &disk->news;
    news->writing_since_ms = clock_now_ms();
    pthread_mutex_unlock(&disk->lock);
    struct error why = { "" };
    bool had_key = order->key_file != NULL;
    int cause = carry_out(disk->directory, order, &why);
    bool full = is_full(disk->directory); /* since a thread that is kept busy never rests */
    pthread_mutex_lock(&disk->lock);
    news->full = full;
    news->took_ms = clock_now_ms() - news->writing_since_ms;
    news->writing_since_ms = 0;
    news->cause = cause;
    news->why = why;
    news->key_saved |= had_key && !order->key_file;
    bool replaced = disk->order.state && disk->order.serial == order->serial;
    if (cause == 0 && awaited && !replaced) {
        news->saved = true;
        news->serial = order->serial;
    }
    eventfd_write(disk->bell_fd, 1);
    pthread_cond_broadcast(&disk->changed);
}

static void run_errand(struct disk *disk)
{
    const struct disk_errand *errand = disk->errand;
    disk->errand = NULL;
    pthread_mutex_unlock(&disk->lock);
    errand->run(errand->context);
    pthread_mutex_lock(&disk->lock);
    disk->news.done = errand;
    eventfd_write(disk->bell_fd, 1);
}

static void rest(struct disk *disk, uint64_t duration_ms)
{
    uint64_t until_ms = clock_now_ms() + duration_ms;
    struct timespec until = { (time_t)(until_ms / 1000), (long)(until_ms % 1000 * 1000000) };
    while (!disk->closing && !has_work(&disk->order) && !disk->errand) {
        if (pthread_cond_clockwait(&disk->changed, &disk->lock, CLOCK_MONOTONIC, &until) != 0) {
            pthread_mutex_unlock(&disk->lock);
            bool full = is_full(disk->directory);
            pthread_mutex_lock(&disk->lock);
            disk->news.full = full;
            return;
        }
    }
}

static void *run(void *context)
{
    struct disk *disk = context;
    struct disk_order order = { 0 };
    pthread_mutex_lock(&disk->lock);
    for (bool last = false; !last;) {
        /* A write that is repeated for nothing but to time it must not hold up a real one. */
        rest(disk,
             disk->news.cause != 0 ? RETRY_MS : MAX((uint64_t)WATCH_MS, 2 * disk->news.took_ms));
        last = disk->closing;
        if (disk->errand)
            run_errand(disk);
        bool awaited = take_order(disk, &order) || disk->news.cause != 0;
        if (awaited || (!last && disk->news.took_ms >= SLOW_MS))
            write_order(disk, &order, awaited);
    }
    pthread_mutex_unlock(&disk->lock);
    free(order.state);
    bytes_clear(&order.text);
    explicit_bzero(&order, sizeof order);
    return NULL;
}

static int on_bell(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    struct disk *disk = context;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    pthread_mutex_lock(&disk->lock);
    struct disk_news news = disk->news;
    disk->news.saved = disk->news.key_saved = false;
    disk->news.done = NULL;
    pthread_mutex_unlock(&disk->lock);
    if (news.done)
        news.done->done(news.done->context);
    if (news.saved)
        disk->hooks.saved(disk->hooks.context, news.serial);
    if (news.key_saved)
        disk->hooks.key_saved(disk->hooks.context);
    if (news.cause != 0 && disk->hooks.failed)
        disk->hooks.failed(disk->hooks.context, news.cause, news.why.text);
    return 0;
}

int disk_open(struct disk *disk, sd_event *loop, const char *directory,
              const struct disk_hooks *hooks, struct error *error)
{
    *disk = (struct disk){
        .directory = directory,
        .hooks = *hooks,
        .bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    int failure = disk->bell_fd < 0
                      ? errno
                      : -sd_event_add_io(loop, &disk->bell, disk->bell_fd, EPOLLIN, on_bell, disk);
    if (failure == 0) {
        sd_event_source_set_io_fd_own(disk->bell, true);
        sd_event_source_set_priority(disk->bell, PRIORITY_RING);
        failure = pthread_create(&disk->thread, NULL, run, disk);
    }
    if (failure == 0)
        return 0;
    disk->bell = sd_event_source_disable_unref(disk->bell);
    return error_set(error, "cannot start a thread to write the state: %s", strerror(failure));
}

static void unlock_and_wake(struct disk *disk)
{
    pthread_mutex_unlock(&disk->lock);
    pthread_cond_signal(&disk->changed);
}

void disk_close(struct disk *disk)
{
    if (!disk->bell)
        return;
    pthread_mutex_lock(&disk->lock);
    disk->closing = true;
    unlock_and_wake(disk);
    pthread_join(disk->thread, NULL);
    disk->bell = sd_event_source_disable_unref(disk->bell);
}

void disk_save_state(struct disk *disk, char *text, uint64_t serial)
{
    pthread_mutex_lock(&disk->lock);
    free(disk->order.state);
    disk->order.state = text;
    disk->order.serial = serial;
    disk->news.saved &= disk->news.serial != serial;
    unlock_and_wake(disk);
}

void disk_save_key(struct disk *disk, const struct secret *key, const char *path)
{
    pthread_mutex_lock(&disk->lock);
    disk->order.key_file = path;
    disk->order.key = *key;
    unlock_and_wake(disk);
}

void disk_write(struct disk *disk, const char *path, struct bytes text, uint64_t offset)
{
    pthread_mutex_lock(&disk->lock);
    disk->order.file = path;
    disk->order.text = text;
    disk->order.offset = offset;
    unlock_and_wake(disk);
}

void disk_run(struct disk *disk, const struct disk_errand *errand)
{
    pthread_mutex_lock(&disk->lock);
    disk->errand = errand;
    unlock_and_wake(disk);
}

bool disk_wait(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    while (has_work(&disk->order) || disk->news.writing_since_ms != 0)
        pthread_cond_wait(&disk->changed, &disk->lock);
    bool saved = disk->news.saved;
    disk->news.saved = false;
    pthread_mutex_unlock(&disk->lock);
    return saved;
}

bool disk_is_unfit(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    bool unfit = disk->news.cause != 0 || disk->news.full;
    pthread_mutex_unlock(&disk->lock);
    return unfit;
}

static struct disk_news read_news(struct disk *disk)
{
    pthread_mutex_lock(&disk->lock);
    struct disk_news news = disk->news;
    pthread_mutex_unlock(&disk->lock);
    return news;
}

static bool is_slow(const struct disk_news *news)
{
    uint64_t writing_ms = news->writing_since_ms != 0 ? clock_now_ms() - news->writing_since_ms : 0;
    return MAX(news->took_ms, writing_ms) >= SLOW_MS;
}

void disk_warn(struct disk *disk, struct disk *other, json_t *warnings)
{
    struct disk_news first = read_news(disk), second = read_news(other);
    if (first.cause != 0 || second.cause != 0)
        warnings_add(warnings, WARNING_FULL_DISK,
                     "%s, but this node's word counts for no quorum until that is mended",
                     first.cause != 0 ? first.why.text : second.why.text);
    else if (first.full || second.full)
        warnings_add(warnings, WARNING_FULL_DISK,
                     "the disk of %s is full, and jobs cannot write there; free some space",
                     disk->directory);
    if (is_slow(&first) || is_slow(&second))
        warnings_add(warnings, WARNING_SLOW_DISK,
                     "saving the state in %s takes over %d ms, which can hold up a change of view "
                     "or of the registry; give state_dir a disk that is less busy",
                     disk->directory, SLOW_MS);
}
