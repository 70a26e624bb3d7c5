/* What "ringctl wait" shows while a job lasts. */
#include "ctl/queue/vigil.h"

#include "ctl/ctl.h"
#include "ctl/scatter/progress.h"
#include "lib/base/clock.h"
#include "lib/base/date.h"

enum {
    LOOK_MS = 1000,
};

static void draw(struct progress *bar, const json_t *record)
{
    const json_t *tasks = json_object_get(record, "tasks");
    long long total = number_at(tasks, "total"),
              bad = number_at(tasks, "failed") + number_at(tasks, "lost");
    long long ended = number_at(tasks, "done") + bad;
    struct error words;
    error_set(&words, "%lld of %lld tasks", ended, total);
    if (bad > 0)
        error_append(&words, ", %lld failed", bad);
    long long spent_s = MAX(time(NULL) - date_from_text(text_at(record, "started")), 1);
    long long left_s = ended > 0 ? spent_s * (total - ended) / ended : 0;
    if (number_at(record, "processes") == 0)
        error_append(&words, ", waiting in the queue");
    else if (ended > 0)
        error_append(&words, ", about %lld:%02lld:%02lld left", left_s / 3600, left_s / 60 % 60,
                     left_s % 60);
    progress_draw(bar, (double)ended / (double)total, words.text);
}

/* Say those of an array of words, whose reference this takes, that are beyond the count so far. */
static void say_new(struct progress *bar, json_t *list, size_t *said, uint64_t job)
{
    for (; *said < json_array_size(list); ++*said) {
        const char *words = json_string_value(json_array_get(list, *said));
        progress_hide(bar);
        if (words != NULL && strncmp(words, "job ", 4) == 0)
            ctl_fail("%s", words);
        else if (words != NULL)
            ctl_fail("job %" PRIu64 ": %s", job, words);
    }
    *said = json_array_size(list);
    json_decref(list);
}

int vigil_keep(struct follower *follower, int timeout_ms)
{
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    struct progress bar =
        progress_start(unsigned_at(json_object_get(follower->record, "tasks"), "total"));
    size_t notes = 0, troubles = 0;
    for (bool last = false; !last;) {
        const json_t *record = follower->record;
        if (record_was_queued(record)) {
            say_new(&bar, json_incref(json_object_get(record_plan(record), "notes")), &notes,
                    follower->job);
            say_new(&bar, record_troubles(record), &troubles, follower->job);
        }
        last = record_has_ended(record) || follower->hopeless != NULL ||
               clock_left_ms(deadline_ms) == 0;
        if (!last && record_is_sweep(record))
            draw(&bar, record);
        if (!last)
            follower_wait(follower, clock_left_ms(MIN(deadline_ms, clock_deadline_ms(LOOK_MS))));
    }
    progress_hide(&bar);
    return follower_await_end(follower, 0);
}
