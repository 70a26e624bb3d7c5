/* What ringctl says of a job in the foreground. */
#include "ctl/job/news.h"

#include <signal.h>

#include "ctl/ctl.h"
#include "jobs/core/status.h"

enum {
    CHECK_MS = 1500,
};

/* A coordinator that takes over may find out again what its forerunner has said. */
static void say_once(struct news *news, const char *words)
{
    if (news->said == NULL)
        news->said = must(json_object());
    if (json_object_get(news->said, words) == NULL)
        viewer_say(news->viewer, "%s", words);
    json_object_set_new_nocheck(news->said, words, json_true());
}

bool news_hear(struct news *news, const struct frame *frame)
{
    if (frame->type != AGENT_NOTE)
        return false;
    struct error words;
    error_set(&words, "%.*s", (int)frame->payload.size, frame->payload.data);
    if (strncmp(words.text, "job ", 4) == 0)
        say_once(news, words.text);
    else
        viewer_say(news->viewer, "%s", words.text);
    return true;
}

static void say_notes(struct news *news)
{
    size_t i;
    const json_t *note;
    json_array_foreach (
        json_object_get(json_object_get(news->viewer->follower.record, "plan"), "notes"), i, note) {
        if (json_is_string(note))
            say_once(news, json_string_value(note));
    }
}

/* A restart is told among the output, unless something keeps the next attempt from beginning. */
static void say_troubles(struct news *news)
{
    const struct follower *follower = &news->viewer->follower;
    const char *kind;
    json_t *trouble;
    json_object_foreach (json_object_get(record_plan(follower->record), "troubles"), kind,
                         trouble) {
        struct error words;
        error_set(&words, "job %" PRIu64 " %s", follower->job, json_string_value(trouble));
        viewer_tell_restarts(news->viewer, UINT64_MAX);
        say_once(news, words.text);
    }
}

static bool has_open_site_on(const json_t *record, const char *node)
{
    size_t i;
    const json_t *site;
    json_array_foreach (record_sites(record), i, site) {
        if (record_site_is_open(site) && strcmp(text_at(site, "node"), node) == 0)
            return true;
    }
    return false;
}

static void say_who_is_awaited(struct news *news)
{
    const struct follower *follower = &news->viewer->follower;
    json_t *awaited = must(json_object()), *item;
    size_t i;
    json_array_foreach (json_object_get(follower->record, "waiting"), i, item) {
        struct error words;
        record_describe_wait(item, &words);
        if (json_object_del(news->awaited, text_at(item, "node")) != 0)
            viewer_say(news->viewer, "job %" PRIu64 " %s", follower->job, words.text);
        json_object_set_new(awaited, text_at(item, "node"), json_true());
    }
    const char *node;
    json_object_foreach (news->awaited, node, item) {
        if (has_open_site_on(follower->record, node))
            viewer_say(news->viewer, "job %" PRIu64 " has %s back", follower->job, node);
    }
    json_decref(news->awaited);
    news->awaited = awaited;
}

/* Set `nodes` to those whose output has stopped coming. Returns whether anything is amiss. */
static bool list_unseen(const struct tails *tails, struct error *nodes)
{
    bool all_finished = true;
    nodes->text[0] = '\0';
    for (size_t i = 0; i < tails->each.count; i++) {
        const struct tail *tail = tails->each.items[i];
        all_finished &= tail->finished;
        if (!tail->finished && !tail->watched)
            error_append(nodes, "%s%s", nodes->text[0] != '\0' ? ", " : "", tail->node);
    }
    return all_finished || nodes->text[0] != '\0';
}

/* Without a quorum the record says nothing new. */
static void check_own_node(struct news *news, const char *unseen)
{
    const struct follower *follower = &news->viewer->follower;
    struct ring_members *members = NULL;
    bool answers = follower->has_daemon &&
                   ring_members_get(follower->client, CTL_REQUEST_TIMEOUT_MS, &members) == 0;
    bool cut_off = !answers || !members->quorate;
    ring_members_destroy(members);
    if (cut_off && !news->cut_off)
        viewer_say(news->viewer,
                   "%s; job %" PRIu64 " goes on, and this waits for %s as long as that lasts",
                   answers ? "this node has no quorum" : "ringd is not running here", follower->job,
                   unseen[0] != '\0' ? unseen : "its end to be recorded");
    else if (!cut_off && !record_is_running(follower->record) && unseen[0] != '\0' &&
             !news->cut_off)
        viewer_say(news->viewer, "job %" PRIu64 " has ended; this waits for its output from %s",
                   follower->job, unseen);
    else
        return;
    news->cut_off = true;
}

uint64_t news_step(struct news *news, uint64_t now_ms)
{
    const json_t *record = news->viewer->follower.record;
    if (record_is_running(record))
        say_notes(news);
    say_troubles(news);
    if (json_object_get(record, "waiting") != NULL || json_object_size(news->awaited) > 0)
        say_who_is_awaited(news);
    struct error unseen;
    if (!list_unseen(&news->viewer->tails, &unseen)) {
        news->check_ms = 0;
        news->cut_off = false;
        return UINT64_MAX;
    }
    if (news->check_ms != 0 && now_ms >= news->check_ms &&
        (record_is_running(record) || unseen.text[0] != '\0'))
        check_own_node(news, unseen.text);
    if (now_ms >= news->check_ms)
        news->check_ms = now_ms + CHECK_MS;
    return news->check_ms;
}

void news_conclude(struct news *news)
{
    const struct follower *follower = &news->viewer->follower;
    const json_t *record = follower->record;
    say_notes(news);
    struct error words;
    error_set(&words, "job %" PRIu64 ": %s", follower->job, text_at(record, "reason"));
    bool lost_its_reader = strcmp(text_at(record, "state"), "killed") == 0 &&
                           record_status(record) == JOBS_STATUS_SIGNALLED + SIGPIPE;
    if (text_at(record, "reason")[0] != '\0' && !lost_its_reader)
        say_once(news, words.text);
}

void news_clear(struct news *news)
{
    json_decref(news->said);
    json_decref(news->awaited);
}
