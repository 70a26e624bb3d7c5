/* The daemon's log. */
#include "daemon/log.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    RECENT_MAX = 32,
    RECENT_MS = 30000,
    COMPARED_SIZE = 160,
    QUEUE_MAX = 256,
};

struct line {
    int priority;
    struct error words;
};

static struct line lines[QUEUE_MAX];
static struct {
    pthread_mutex_t lock; /* guards the rest, and `lines` */
    pthread_cond_t changed;
    bool has_writer;
    bool writing;
    unsigned first, count;
    unsigned dropped; /* before the first */
} queue = { .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static int level = LOG_INFO;

void log_set_level(int priority)
{
    level = priority;
}

/* The variable is inherited, so it counts only if it names this very stream. */
static bool writes_to_journal(void)
{
    const char *named = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!named || fstat(STDERR_FILENO, &status) != 0)
        return false;
    char own[48] = "";
    text_append(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(named, own) == 0;
}

/* Not through stderr's stream, which exit() would wait to flush. */
static void print_line(const struct line *line)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = must(open_memstream(&text, &size));
    if (writes_to_journal())
        fprintf(out, "<%d>", line->priority);
    else
        fputs("ringd: ", out);
    text_print_safe(out, line->words.text, strlen(line->words.text));
    fputc('\n', out);
    fclose(out);
    ssize_t written = 0;
    for (size_t done = 0; done < size && written >= 0; done += (size_t)written)
        written = write(STDERR_FILENO, text + done, size - done);
    free(text);
}

/* Called with the lock, as is take_line(). */
static struct line take_oldest(void)
{
    struct line line = lines[queue.first];
    queue.first = (queue.first + 1) % QUEUE_MAX;
    queue.count--;
    return line;
}

static struct line take_line(void)
{
    if (queue.dropped == 0)
        return take_oldest();
    struct line line = { .priority = LOG_WARNING };
    error_set(&line.words, "%u lines were dropped, since nothing read the log", queue.dropped);
    queue.dropped = 0;
    return line;
}

static void *run_writer(void *context)
{
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        while (queue.count == 0)
            pthread_cond_wait(&queue.changed, &queue.lock);
        struct line line = take_line();
        queue.writing = true;
        pthread_mutex_unlock(&queue.lock);
        print_line(&line);
        pthread_mutex_lock(&queue.lock);
        queue.writing = false;
        pthread_cond_broadcast(&queue.changed);
    }
    return context;
}

int log_start_writer(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run_writer, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure == 0)
        pthread_detach(thread);
    queue.has_writer = failure == 0;
    return failure;
}

bool log_flush(int timeout_ms)
{
    uint64_t until_ms = clock_now_ms() + (uint64_t)MAX(timeout_ms, 0);
    struct timespec until = { (time_t)(until_ms / 1000), (long)(until_ms % 1000 * 1000000) };
    int late = 0;
    pthread_mutex_lock(&queue.lock);
    while ((queue.count > 0 || queue.writing) && late == 0)
        late = timeout_ms < 0
                   ? pthread_cond_wait(&queue.changed, &queue.lock)
                   : pthread_cond_clockwait(&queue.changed, &queue.lock, CLOCK_MONOTONIC, &until);
    pthread_mutex_unlock(&queue.lock);
    return late == 0;
}

static void write_line(int priority, const struct error *words)
{
    if (priority > level)
        return;
    struct line line = { priority, *words };
    if (!queue.has_writer) {
        print_line(&line);
        return;
    }
    pthread_mutex_lock(&queue.lock);
    if (queue.count == QUEUE_MAX) {
        take_oldest();
        queue.dropped++;
    }
    lines[(queue.first + queue.count++) % QUEUE_MAX] = line;
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_broadcast(&queue.changed);
}

void log_say(int priority, const char *format, ...)
{
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, format, arguments);
    va_end(arguments);
    write_line(priority, &line);
}

void log_sparingly(int priority, const char *format, ...)
{
    static struct {
        char text[COMPARED_SIZE];
        uint64_t until_ms;
    } recent[RECENT_MAX];
    static unsigned skipped;
    if (priority > level)
        return;

    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, format, arguments);
    va_end(arguments);

    uint64_t now_ms = clock_now_ms();
    int free_place = -1;
    for (int i = 0; i < RECENT_MAX; i++) {
        if (recent[i].until_ms <= now_ms)
            free_place = i;
        else if (strncmp(recent[i].text, line.text, COMPARED_SIZE - 1) == 0)
            return;
    }
    if (free_place < 0) {
        skipped++;
        return;
    }
    text_copy(recent[free_place].text, COMPARED_SIZE, line.text);
    recent[free_place].until_ms = now_ms + RECENT_MS;
    if (skipped > 0)
        log_say(LOG_WARNING, "%u more complaints came too fast to show", skipped);
    skipped = 0;
    write_line(priority, &line);
}
