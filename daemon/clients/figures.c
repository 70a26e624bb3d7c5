/* Answering questions for this node's figures. */
#include "daemon/clients/figures.h"

#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/ring/figures.h"

static void answer(struct own_client *client, uint64_t session, int to, uint64_t number)
{
    double load = 0;
    getloadavg(&load, 1);
    /* Two answers give rates, if they have the same session: counters start anew with it. */
    json_t *figures = json_pack("{s:i, s:I, s:I, s:I, s:o, s:f, s:i}", "version", FIGURES_VERSION,
                                "answer", number, "session", session, "clock_us", clock_now_us(),
                                "traffic", shared_memory_traffic_json(client->shared), "load", load,
                                "cpus", (int)sysconf(_SC_NPROCESSORS_ONLN));
    char *text = must(json_dumps(figures, JSON_COMPACT | JSON_REAL_PRECISION(6)));
    own_client_post(client, to, FIGURES_CHANNEL, text, strlen(text));
    free(text);
    json_decref(figures);
}

void figures_hear(struct own_client *client, uint64_t session, const struct ring_event *event)
{
    if (event->kind != RING_EVENT_MESSAGE || event->type != 'B' ||
        event->size > FIGURES_MESSAGE_MAX || strcmp(event->channel, FIGURES_CHANNEL) != 0)
        return;
    json_t *question = json_loadb(event->data, event->size, 0, NULL);
    if (unsigned_at(question, "ask") != 0)
        answer(client, session, event->from, unsigned_at(question, "ask"));
    json_decref(question);
}
