/* Stepping out in order, for good or until the next start. */
#include "daemon/core/membership/departure.h"

enum {
    HOLD_MS = 30000,
    STEP_TIMEOUTS = 5,  /* failure timeouts to go in order, and again to go at all */
    DISK_TIMEOUTS = 30, /* for a slow disk to save the view that lets a node go */
};

static void enter(struct departure *departure, enum departure_step step, uint64_t deadline_ms)
{
    departure->step = step;
    departure->deadline_ms = deadline_ms;
}

enum leave_obstacle departure_obstacle(const struct departure *departure)
{
    const struct view *view = departure->membership->saved.view;
    if (!membership_quorate(departure->membership))
        return LEAVE_NO_RING;
    return view->member_count == 1 && view->count > 1 ? LEAVE_LAST_MEMBER : LEAVE_POSSIBLE;
}

bool departure_begin(struct departure *departure, uint64_t now_ms, enum wish wish)
{
    if (departure->step == DEPARTURE_HELD)
        departure->deadline_ms = 0;
    if (departure->step != DEPARTURE_NONE)
        return false;
    departure->wish = wish;
    enter(departure, DEPARTURE_HELD, now_ms + HOLD_MS);
    return true;
}

void departure_drained(struct departure *departure, uint64_t now_ms, uint64_t view)
{
    membership_depart(departure->membership, now_ms, departure->wish, view);
}

/* Those who went just before this node wait for its word, and may have nobody else to ask. */
static bool owes_farewell(struct departure *departure, uint64_t now_ms)
{
    const struct membership *membership = departure->membership;
    bool unsaved = membership->undismissed != NULL;
    if (departure->step == DEPARTURE_NONE ||
        (!unsaved && !departure->host.view_unsent(departure->host.context)))
        return false;
    if (departure->step != DEPARTURE_FAREWELL)
        enter(departure, DEPARTURE_FAREWELL,
              now_ms + (unsaved ? DISK_TIMEOUTS : 1) * membership->timing.failure_ms);
    return now_ms < departure->deadline_ms;
}

static void take_step(struct departure *departure, uint64_t now_ms)
{
    const struct departure_host *host = &departure->host;
    uint64_t next_ms = now_ms + STEP_TIMEOUTS * departure->membership->timing.failure_ms;
    bool late = now_ms >= departure->deadline_ms;
    if (departure->step == DEPARTURE_HELD && (late || !host->held(host->context))) {
        enter(departure, DEPARTURE_DRAINING, next_ms);
        host->drain(host->context);
    } else if (departure->step == DEPARTURE_DRAINING && late) {
        enter(departure, DEPARTURE_OVERDUE, next_ms);
        departure_drained(departure, now_ms, UINT64_MAX);
    }
}

enum ending departure_advance(struct departure *departure, uint64_t now_ms)
{
    const struct membership *membership = departure->membership;
    /* A change that is slow but alive is waited for. */
    if (membership_slow(membership) &&
        (departure->step == DEPARTURE_DRAINING || departure->step == DEPARTURE_OVERDUE))
        departure->deadline_ms =
            MAX(departure->deadline_ms,
                membership->hopeful_ms + DISK_TIMEOUTS * membership->timing.failure_ms);
    take_step(departure, now_ms);
    enum phase phase = membership_phase(membership);
    if (phase == PHASE_SUPERSEDED)
        return ENDING_SUPERSEDED;
    if (phase >= PHASE_STOPPED && owes_farewell(departure, now_ms))
        return ENDING_NONE;
    if (phase == PHASE_STOPPED)
        return ENDING_STOPPED;
    if (phase > PHASE_STOPPED)
        return phase == PHASE_LEFT ? ENDING_LEFT : ENDING_EVICTED;
    if (departure->step == DEPARTURE_OVERDUE && now_ms >= departure->deadline_ms)
        return ENDING_UNCONFIRMED;
    /* Outside a working ring there is nobody to take leave of. */
    if (departure->step != DEPARTURE_NONE && membership->needs.wish == WISH_STAY &&
        !membership_quorate(membership))
        return departure->wish == WISH_LEAVE ? ENDING_UNCONFIRMED : ENDING_STOPPED;
    return ENDING_NONE;
}
