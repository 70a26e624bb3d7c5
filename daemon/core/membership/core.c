/* The events that concern more than one of the core's parts. */
#include "daemon/core/membership/core.h"

static void on_view(void *context, const struct handover *handover)
{
    struct core *core = context;
    bool continues = handover->position >= 0 && handover->follows;
    if (!continues && core->departure.step == DEPARTURE_NONE)
        links_abandon(&core->links);
    struct link_name wanted[SIDE_COUNT];
    links_plan(&core->links, handover, wanted);
    core->traffic.install(core->traffic.context, handover, wanted);
    links_advance(&core->links);
    core->traffic.installed(core->traffic.context, handover);
}

static void on_stall(void *context)
{
    struct core *core = context;
    core->traffic.sweep(core->traffic.context);
    links_abandon(&core->links);
}

void core_init(struct core *core, const struct core_hosts *hosts, struct membership_timing timing,
               const struct node_record *self, struct saved_state saved, uint64_t now_ms)
{
    *core = (struct core){
        .engine = { .host = hosts->engine, .membership = &core->membership },
        .links = { .host = hosts->links, .membership = &core->membership, .engine = &core->engine },
        .departure = { .host = hosts->departure, .membership = &core->membership },
        .traffic = hosts->traffic,
        .watched_ms = now_ms,
    };
    membership_init(&core->membership, &hosts->membership,
                    &(struct membership_listener){ core, on_view, on_stall }, timing, self, saved,
                    now_ms);
}

void core_close(struct core *core)
{
    membership_close(&core->membership);
}

static void found_if_due(struct core *core, uint64_t now_ms)
{
    if (core->ring_to_found != 0 && core->engine.state == ENGINE_READY &&
        !core->membership.saved.view)
        membership_found(&core->membership, now_ms, core->ring_to_found);
}

void core_start(struct core *core, uint64_t now_ms, uint64_t ring_to_found)
{
    core->ring_to_found = ring_to_found;
    membership_start(&core->membership, now_ms);
    found_if_due(core, now_ms);
}

uint64_t core_tick(struct core *core, uint64_t now_ms)
{
    membership_tick(&core->membership, now_ms);
    /* A little early rather than in a wake-up of its own. */
    uint64_t heartbeat_ms = core->membership.timing.heartbeat_ms;
    if (now_ms - core->watched_ms < heartbeat_ms / 2)
        return 0;
    uint64_t elapsed_ms = MIN(now_ms - core->watched_ms, 3 * heartbeat_ms / 2);
    core->watched_ms = now_ms;
    struct engine_signs signs = core->engine.host.signs(core->engine.host.context);
    engine_watch_tick(&core->engine, now_ms, elapsed_ms, signs.pulse, links_making(&core->links));
    links_tick(&core->links, elapsed_ms, signs.frames);
    return elapsed_ms;
}

uint64_t core_deadline_ms(const struct core *core)
{
    uint64_t membership_ms = membership_deadline_ms(&core->membership);
    uint64_t heartbeat_ms = core->membership.timing.heartbeat_ms;
    /* Likewise a little late, where the next beat will wake this node anyway. */
    uint64_t wait_ms = membership_ms == UINT64_MAX ? heartbeat_ms : 5 * heartbeat_ms / 4;
    return MIN(membership_ms, core->watched_ms + wait_ms);
}

void core_hear_engine(struct core *core, uint64_t now_ms, const struct engine_report *report)
{
    if (core->engine.state == ENGINE_KILLED)
        return;
    switch (report->type) {
    case REPORT_READY:
        engine_watch_ready(&core->engine, now_ms);
        found_if_due(core, now_ms);
        links_advance(&core->links);
        break;
    case REPORT_LINKED:
        links_made(&core->links, report->link);
        break;
    case REPORT_LINK_FAILED:
        links_not_made(&core->links, report->link, report->text);
        break;
    case REPORT_LINK_DEAD:
        links_died(&core->links, report->link, report->text);
        break;
    case REPORT_FORMED:
        membership_formed(&core->membership, now_ms, report->view);
        break;
    case REPORT_DRAINED:
        departure_drained(&core->departure, now_ms, report->view);
    }
}

bool core_engine_died(struct core *core, uint64_t now_ms, enum engine_death death)
{
    /* The next engine must not take up a view in whose middle this one stopped. */
    core->membership.host.freeze(core->membership.host.context);
    links_forget(&core->links);
    return engine_watch_died(&core->engine, now_ms, death);
}

void core_move(struct core *core, const char *address)
{
    membership_move(&core->membership, address);
    engine_watch_kill(&core->engine, NULL);
}
