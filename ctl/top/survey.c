/* One round of questions to every member, and the report that two rounds make. */
#include "ctl/top/survey.h"

#include <sodium.h>
#include <string.h>

#include "ctl/ctl.h"
#include "ctl/job/record.h"
#include "io/model/traffic.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ring/figures.h"
#include "lib/ring/registry.h"

enum {
    PATIENCE_MS = 1000, /* for the members' answers */
};

struct question {
    json_int_t number; /* tells its answers from those to another top on this node */
    uint64_t asked_us;
};

static const char *member_name(const json_t *members, int rank)
{
    size_t i;
    const json_t *member;
    json_array_foreach (members, i, member) {
        if (number_at(member, "rank") == rank)
            return text_at(member, "name");
    }
    return NULL;
}

static void take_answer(const struct ring_event *event, const struct question *question,
                        const json_t *members, json_t *answers)
{
    json_int_t round_trip_us = (json_int_t)(clock_now_us() - question->asked_us);
    if (event->kind != RING_EVENT_MESSAGE || event->size > FIGURES_MESSAGE_MAX)
        return;
    json_t *figures = json_loadb(event->data, event->size, 0, NULL);
    if (number_at(figures, "answer") == question->number) {
        json_object_set_new(figures, "round_trip_us", json_integer(round_trip_us));
        json_object_set(answers, member_name(members, event->from), figures);
    }
    json_decref(figures);
}

static void ask_members(struct ring_client *client, const json_t *members, json_t *answers)
{
    struct question question = { .number = (json_int_t)randombytes_random() + 1 };
    char text[64];
    int size = snprintf(text, sizeof text, "{\"version\":%d,\"ask\":%lld}", FIGURES_VERSION,
                        question.number);
    if (ring_subscribe(client, FIGURES_CHANNEL, 0) != 0)
        return;
    question.asked_us = clock_now_us();
    uint64_t deadline_ms = clock_deadline_ms(PATIENCE_MS);
    size_t i;
    const json_t *member;
    json_array_foreach (members, i, member)
        ring_post(client, (int)number_at(member, "rank"), FIGURES_CHANNEL, text, (size_t)size, 0);
    const struct ring_event *event;
    while (json_object_size(answers) < json_array_size(members) && clock_left_ms(deadline_ms) > 0 &&
           ring_receive(client, clock_left_ms(deadline_ms), &event) == 0)
        take_answer(event, &question, members, answers);
}

static void list_running_jobs(struct ring_client *client, json_t *running)
{
    json_t *jobs = record_list(client);
    json_t *traffic;
    ring_registry_list(client, IO_KEY_TRAFFIC, &traffic, NULL);
    size_t i;
    json_t *job;
    json_array_foreach (jobs, i, job) {
        record_hide_plan(job);
        json_object_set_new(job, "io", io_traffic_sum(traffic, number_at(job, "job"), NULL));
        if (record_is_running(job))
            json_array_append(running, job);
    }
    json_decref(traffic);
    json_decref(jobs);
}

/* The connection lasts for one round only, so a suspended top is no stalled subscriber. */
json_t *survey_take(void)
{
    struct ring_client *client;
    json_t *status = NULL;
    if (ring_connect(ctl_socket(), &client) != 0)
        return NULL;
    json_t *survey = NULL;
    if (ring_request(client, REQUEST(REQUEST_STATUS), CTL_REQUEST_TIMEOUT_MS, &status) == 0)
        survey = json_pack("{s:o, s:{}, s:[]}", "status", status, "answers", "jobs");
    if (survey && json_is_true(json_object_get(status, "quorate"))) {
        list_running_jobs(client, json_object_get(survey, "jobs"));
        ask_members(client, json_object_get(status, "members"), json_object_get(survey, "answers"));
    }
    ring_close(client);
    return survey;
}

static json_t *rates_between(const json_t *before, const json_t *now)
{
    double seconds = (double)(number_at(now, "clock_us") - number_at(before, "clock_us")) / 1e6;
    if (!before || !now || seconds <= 0 ||
        number_at(before, "session") != number_at(now, "session"))
        return json_null();
    json_t *rates = json_object();
    const char *type;
    json_t *counters;
    json_object_foreach (json_object_get(now, "traffic"), type, counters) {
        const json_t *earlier = json_object_get(json_object_get(before, "traffic"), type);
        json_t *of_type = json_object();
        const char *name;
        json_t *count;
        json_object_foreach (counters, name, count) {
            double grown = (double)(json_integer_value(count) - number_at(earlier, name));
            json_object_set_new(of_type, name, json_real(grown / seconds));
        }
        json_object_set_new(rates, type, of_type);
    }
    return rates;
}

static json_t *jobs_on(const json_t *jobs, const json_t *name)
{
    json_t *numbers = json_array();
    size_t i;
    const json_t *job;
    json_array_foreach (jobs, i, job) {
        size_t j;
        const json_t *node;
        json_array_foreach (json_object_get(job, "nodes"), j, node) {
            if (json_equal(node, name))
                json_array_append(numbers, json_object_get(job, "job"));
        }
    }
    return numbers;
}

static json_t *describe_member(const json_t *member, const json_t *before, const json_t *now)
{
    const char *name = text_at(member, "name");
    const json_t *old = json_object_get(json_object_get(before, "answers"), name);
    const json_t *figures = json_object_get(json_object_get(now, "answers"), name);
    return json_pack("{s:I, s:s, s:o, s:O?, s:O?, s:O?, s:o}", "rank", number_at(member, "rank"),
                     "name", name, "per_second", rates_between(old, figures), "round_trip_us",
                     json_object_get(figures, "round_trip_us"), "load",
                     json_object_get(figures, "load"), "cpus", json_object_get(figures, "cpus"),
                     "jobs",
                     jobs_on(json_object_get(now, "jobs"), json_object_get(member, "name")));
}

json_t *survey_compare(const json_t *before, const json_t *now)
{
    static const char *const from_status[] = {
        "name", "rank", "view", "state", "detail", "quorate", "absent", "changes",
    };
    const json_t *status = json_object_get(now, "status");
    json_t *report = json_object();
    for (size_t i = 0; i < COUNT_OF(from_status); i++)
        json_object_set(report, from_status[i], json_object_get(status, from_status[i]));
    json_t *members = json_array();
    size_t i;
    const json_t *member;
    json_array_foreach (json_object_get(status, "members"), i, member)
        json_array_append_new(members, describe_member(member, before, now));
    json_object_set_new(report, "members", members);
    json_object_set(report, "jobs", json_object_get(now, "jobs"));
    return report;
}
