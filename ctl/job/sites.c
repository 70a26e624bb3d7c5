/* Asking a job's agents one question. */
#include "ctl/job/sites.h"

#include <fcntl.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "jobs/protocol/supply.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

enum {
    ANSWER_MS = 30000,
    EARLY_PAUSE_MS = 20,
    MAKING_MS = 3000, /* that a warden may take to make a granted site */
};

struct asking {
    struct site_question *question;
    enum agent_frame answer;
    struct wire wire;
    uint64_t ask_ms; /* when to ask, or UINT64_MAX */
};

static void on_frame(void *context, const struct frame *frame)
{
    struct asking *asking = context;
    if (frame->type == AGENT_EARLY)
        asking->ask_ms = clock_deadline_ms(EARLY_PAUSE_MS);
    if (frame->type != asking->answer || asking->question->answered)
        return;
    asking->question->answered = true;
    bytes_append(&asking->question->answer, frame->payload.data, frame->payload.size);
}

static void on_closed(void *context)
{
    (void)context;
}

/* Returns when to look again, or 0 if there is nothing to wait for. */
static uint64_t ask_those_due(struct asking *all, size_t count, const struct bytes *frames,
                              uint64_t deadline_ms)
{
    uint64_t now_ms = clock_now_ms(), due_ms = deadline_ms;
    bool waits = false;
    for (struct asking *asking = all; asking < all + count; asking++) {
        if (!wire_is_open(&asking->wire) || asking->question->answered)
            continue;
        waits = true;
        if (now_ms >= asking->ask_ms) {
            stream_write(&asking->wire.stream, frames->data, frames->size);
            asking->ask_ms = UINT64_MAX;
        }
        due_ms = MIN(due_ms, asking->ask_ms);
    }
    return waits && now_ms < deadline_ms ? due_ms : 0;
}

void sites_ask(struct site_question *questions, size_t count, const struct bytes *frames,
               enum agent_frame answer, int timeout_ms)
{
    static const struct wire_events events = { on_frame, on_closed };
    sd_event *loop = NULL;
    sd_event_new(&loop);
    struct asking *all = must(calloc(count + 1, sizeof *all));
    for (size_t i = 0; i < count; i++) {
        all[i] = (struct asking){ .question = &questions[i], .answer = answer };
        if (questions[i].fd >= 0)
            wire_open(&all[i].wire, must(loop), fcntl(questions[i].fd, F_DUPFD_CLOEXEC, 0), &events,
                      &all[i]);
    }
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms), due_ms;
    while ((due_ms = ask_those_due(all, count, frames, deadline_ms)) != 0)
        sd_event_run(loop, (uint64_t)clock_left_ms(due_ms) * 1000);
    for (size_t i = 0; i < count; i++)
        wire_close(&all[i].wire);
    free(all);
    sd_event_unref(loop);
}

/* Returns whether one that has not answered may just not have been made yet. */
static bool ask_the_rest(struct ring_client *client, const json_t *record,
                         struct site_question *questions, const struct bytes *frames,
                         enum agent_frame answer)
{
    const json_t *sites = record_sites(record), *site;
    size_t i;
    json_array_foreach (sites, i, site)
        questions[i].fd =
            record_site_is_open(site) && !record_site_is_spare(site) && !questions[i].answered
                ? supply_reach(client, (int)number_at(site, "rank"), text_at(site, "id"))
                : -1;
    sites_ask(questions, json_array_size(sites), frames, answer, ANSWER_MS);
    bool early = false;
    json_array_foreach (sites, i, site) {
        early |= !questions[i].answered && record_site_is_open(site) &&
                 record_site_is_granted(text_at(site, "id"));
        if (questions[i].fd >= 0)
            close(questions[i].fd);
    }
    return early && !record_is_sweep(record);
}

/* A sweep's batches come and go, so only one whose node is out is missed. */
static bool is_missed(const json_t *record, const json_t *site)
{
    bool missed =
        !record_is_sweep(record) && record_site_is_open(site) && !record_site_is_spare(site);
    size_t i;
    const json_t *item;
    json_array_foreach (record_is_sweep(record) ? json_object_get(record, "waiting") : NULL, i,
                        item)
        missed |= strcmp(text_at(item, "node"), text_at(site, "node")) == 0;
    return missed;
}

bool sites_ask_job(struct ring_client *client, const json_t *record, const struct frame *question,
                   enum agent_frame answer,
                   void (*take)(void *context, const json_t *site, const struct bytes *payload),
                   void *context)
{
    const json_t *sites = record_sites(record), *site;
    struct site_question *questions = must(calloc(json_array_size(sites) + 1, sizeof *questions));
    struct bytes frames = { 0 };
    frames_append(&frames, question);
    uint64_t deadline_ms = clock_deadline_ms(MAKING_MS);
    while (ask_the_rest(client, record, questions, &frames, answer) &&
           clock_left_ms(deadline_ms) > 0)
        usleep(EARLY_PAUSE_MS * 1000);
    bytes_clear(&frames);

    bool all = true;
    size_t i;
    json_array_foreach (sites, i, site) {
        if (questions[i].answered && take != NULL)
            take(context, site, &questions[i].answer);
        if (!questions[i].answered && is_missed(record, site)) {
            ctl_fail("cannot reach job %" PRIu64 "'s processes on %s; see \"ringctl status\"",
                     record_number(record), text_at(site, "node"));
            all = false;
        }
        bytes_clear(&questions[i].answer);
    }
    free(questions);
    return all;
}
