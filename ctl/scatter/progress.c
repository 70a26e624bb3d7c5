/* A progress bar on standard error. */
#include "ctl/scatter/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/base/clock.h"

enum {
    PERIOD_MS = 200,
};

struct progress progress_start(uint64_t total_bytes)
{
    return (struct progress){
        .total_bytes = total_bytes,
        .started_ms = clock_now_ms(),
        .due_ms = clock_deadline_ms(isatty(STDERR_FILENO) && total_bytes > 0 ? PERIOD_MS : -1),
    };
}

void progress_draw(struct progress *progress, double part, const char *words)
{
    static const char full[] = "##############################";
    const int width = sizeof full - 1;
    uint64_t now_ms = clock_now_ms();
    if (now_ms < progress->due_ms)
        return;
    fprintf(stderr, "\r[%-*.*s] %s\033[K", width, (int)(part * width), full, words);
    progress->shown = true;
    progress->due_ms = now_ms + PERIOD_MS;
}

void progress_show(struct progress *progress, uint64_t done_bytes)
{
    uint64_t now_ms = clock_now_ms();
    if (now_ms < progress->due_ms)
        return;
    double part = (double)done_bytes / (double)progress->total_bytes;
    char words[80];
    snprintf(words, sizeof words, "%3d%% of %.1f MB, %.1f MB/s", (int)(part * 100),
             (double)progress->total_bytes / 1e6,
             (double)done_bytes / 1e3 / (double)(now_ms - progress->started_ms));
    progress_draw(progress, part, words);
}

void progress_hide(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
