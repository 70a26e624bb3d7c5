/* Carrying a node's traffic from one view to the next. */
#include "daemon/core/traffic/handover.h"

#include "daemon/core/traffic/lane.h"
#include "daemon/core/traffic/overflow.h"

void handover_drain(struct memory *memory)
{
    memory->ledger->leaving = true;
    memory->store.header->accepting = 0;
}

void handover_sweep(struct memory *memory)
{
    if (memory->ledger->running)
        return;
    memory->store.header->accepting = 0;
    for (unsigned i = 0; i < memory->ledger->client_limit; i++)
        lane_sweep(memory, i);
}

void handover_apply(struct memory *memory, const struct handover *handover)
{
    const struct view *view = handover->view;
    if (handover->was_live) {
        ledger_freeze(memory);
        ledger_close_view(memory, handover->follows ? view->cut_bytes : 0);
    }
    bool enters = handover->position >= 0 && view->nodes[handover->position].since == view->number;
    if (handover->position < 0 || enters)
        handover_sweep(memory);
    if (handover->position < 0)
        return;
    /* Views do not wait for room, and enough of them would use up the reserve. */
    overflow_make_room(memory, SPOOL_BROADCAST, memory->ledger->head,
                       memory->store.geometry.entry_bytes);
    if (enters && handover->previous)
        ledger_note_gap(memory);

    struct ledger_member members[MEMBERS_MAX];
    for (unsigned i = 0; i < view->member_count; i++)
        members[i] =
            (struct ledger_member){ .rank = view->nodes[i].rank, .since = view->nodes[i].since };
    ledger_open_view(memory, view->number, view->protocol, view->next_seq, members,
                     view->member_count, (unsigned)handover->position);
    memory->store.header->accepting = !memory->ledger->leaving;
}
