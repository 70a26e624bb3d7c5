/* A progress bar on standard error, for work that takes a while and only if that is a terminal. */
#ifndef CTL_SCATTER_PROGRESS_H
#define CTL_SCATTER_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

struct progress {
    uint64_t total_bytes;
    uint64_t started_ms;
    uint64_t due_ms; /* of the next drawing; UINT64_MAX if there is no terminal */
    bool shown;
};

struct progress progress_start(uint64_t total_bytes);

/* Draw the bar if that is due: so far full, before these words; or as for so many bytes. */
void progress_draw(struct progress *progress, double part, const char *words);
void progress_show(struct progress *progress, uint64_t done_bytes);

/* Erase it, before other output or at the end. */
void progress_hide(struct progress *progress);

#endif
