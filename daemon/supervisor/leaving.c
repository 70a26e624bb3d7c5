/* Beginning a departure, and acting on its end. */
#include "daemon/supervisor/leaving.h"

#include <systemd/sd-daemon.h>

#include "daemon/supervisor/status.h"
#include "lib/base/clock.h"

void leaving_begin(struct supervisor *supervisor, enum wish wish)
{
    if (!departure_begin(&supervisor->core.departure, clock_now_ms(), wish))
        return;
    log_say(LOG_INFO, wish == WISH_LEAVE ? "leaving the ring" : "stopping");
    sd_notify(0, "STOPPING=1");
}

/* The node may not found a ring, or return to this one, until somebody joins it again. */
static void forget_ring(struct supervisor *supervisor, const char *what_happened)
{
    log_say(LOG_NOTICE, "%s; to come back, start ringd with --join", what_happened);
    struct error error;
    supervisor->identity.id = random_id();
    supervisor->identity.departed = true;
    if (supervisor_save_last(supervisor, &supervisor->identity, &(struct saved_state){ 0 },
                             &error) != 0)
        supervisor_on_failure(supervisor, error.text);
}

void leaving_advance(struct supervisor *supervisor)
{
    const char *name = supervisor_self(supervisor)->name;
    switch (departure_advance(&supervisor->core.departure, clock_now_ms())) {
    case ENDING_NONE:
        return;
    case ENDING_UNCONFIRMED:
        log_say(LOG_WARNING, "the ring did not confirm that this node is going");
        /* fall through */
    case ENDING_STOPPED:
        log_say(LOG_INFO, "stopped; this node keeps its rank for the next start");
        break;
    case ENDING_LEFT:
        forget_ring(supervisor, "left the ring");
        break;
    case ENDING_EVICTED:
        forget_ring(supervisor, "this node was evicted from the ring");
        break;
    case ENDING_SUPERSEDED:
        supervisor_retract_start(supervisor);
        supervisor_fail(
            supervisor,
            "the state directory %s is a clone or an old copy: the ring knows a later start of "
            "%s. Empty it, and join under another --name, or after \"ringctl evict %s\"",
            supervisor->config.state_dir, name, name);
    }
    supervisor_exit(supervisor, 0);
}

static void report_leave(void *context, struct local_client *client)
{
    struct supervisor *supervisor = context;
    const struct node_record *self = supervisor_self(supervisor);
    if (!supervisor->exiting)
        local_defer(client, report_leave, supervisor);
    else if (supervisor->identity.departed)
        local_reply(client, json_pack("{s:s, s:i}", "name", self->name, "rank", self->rank));
    else
        local_fail(client,
                   "ringd has stopped, but the ring did not confirm that it left; run "
                   "\"ringctl evict %s\" on a member",
                   self->name);
}

void leaving_serve_leave(void *context, struct local_client *client)
{
    struct supervisor *supervisor = context;
    enum leave_obstacle obstacle = departure_obstacle(&supervisor->core.departure);
    if (obstacle == LEAVE_NO_RING) {
        struct error state;
        status_sentence(supervisor, &state);
        local_fail(client, "only a member of a working ring can leave, and this node is %s",
                   state.text);
    } else if (obstacle == LEAVE_LAST_MEMBER) {
        local_fail(client,
                   "this is the last member, and %s could never come back without it; start or "
                   "evict the absent nodes first",
                   supervisor_view(supervisor)->nodes[1].name);
    } else {
        if (supervisor->core.departure.step == DEPARTURE_NONE)
            leaving_begin(supervisor, WISH_LEAVE);
        report_leave(supervisor, client);
    }
}

void leaving_serve_hold(void *context, struct local_client *client)
{
    (void)context;
    client->holding = !client->request.release;
    local_reply(client, NULL);
}

void leaving_serve_await(void *context, struct local_client *client)
{
    const struct supervisor *supervisor = context;
    const struct departure *departure = &supervisor->core.departure;
    client->holding |= client->request.hold;
    if (departure->step == DEPARTURE_NONE || supervisor->restarting)
        local_defer(client, leaving_serve_await, context);
    else
        local_reply(client, json_pack("{s:b}", "for_good", departure->wish == WISH_LEAVE));
}
