/* The daemon's log. */
#include "daemon/log.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

enum {
    RECENT_MAX = 32,
    RECENT_MS = 30000,
    COMPARED_SIZE = 160,
};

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

static void write_line(int priority, const char *text)
{
    if (priority > level)
        return;
    if (writes_to_journal())
        fprintf(stderr, "<%d>", priority);
    else
        fputs("ringd: ", stderr);
    text_print_safe(stderr, text, strlen(text));
    fputc('\n', stderr);
}

void log_say(int priority, const char *format, ...)
{
    struct error line;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&line, format, arguments);
    va_end(arguments);
    write_line(priority, line.text);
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
    write_line(priority, line.text);
}
