/* Carrying a node's traffic from one view to the next. */
#include "daemon/core/traffic/handover.h"

#include "daemon/core/traffic/lane.h"

void handover_sweep(struct books *books)
{
    if (books->ledger->running)
        return;
    books->store.header->accepting = 0;
    for (unsigned i = 0; i < books->ledger->client_limit; i++)
        lane_sweep(books, i);
}

void handover_apply(struct books *books, const struct handover *handover)
{
    const struct view *view = handover->view;
    if (handover->was_live) {
        ledger_freeze(books);
        ledger_close_view(books, handover->follows ? view->cut_bytes : 0);
    }
    bool enters = handover->position >= 0 && view->nodes[handover->position].since == view->number;
    if (handover->position < 0 || enters)
        handover_sweep(books);
    if (handover->position < 0)
        return;
    if (enters && handover->previous)
        ledger_note_gap(books);

    struct ledger_member members[MEMBERS_MAX];
    for (unsigned i = 0; i < view->member_count; i++)
        members[i] =
            (struct ledger_member){ .rank = view->nodes[i].rank, .since = view->nodes[i].since };
    ledger_open_view(books, view->number, view->next_seq, members, view->member_count,
                     (unsigned)handover->position);
    books->store.header->accepting = !books->ledger->leaving;
}
