/* Flow control by channel. */
#include "daemon/core/traffic/holds.h"

#include "daemon/core/traffic/overflow.h"

static bool review_client(struct memory *memory, unsigned slot)
{
    struct ledger_client *client = &memory->ledger->clients[slot];
    uint64_t unread = overflow_unread(memory, slot);
    uint64_t hold_bytes = memory->store.geometry.hold_bytes;
    client->overflowing = unread > 0;
    client->holding = client->awaited && overflow_may_hold(client->filter) &&
                      unread > (client->holding ? hold_bytes / 2 : hold_bytes);
    return client->holding;
}

bool holds_review(struct memory *memory)
{
    struct ledger *ledger = memory->ledger;
    const struct ledger_member *self = &ledger->members[ledger->self];
    if (!ledger->overflowing && self->hold_count == 0)
        return false;
    struct filter filters[STORE_SLOTS_MAX];
    uint32_t count = 0;
    bool overflowing = false;
    for (unsigned i = 0; i < ledger->client_limit; i++) {
        const struct ledger_client *client = &ledger->clients[i];
        if ((client->overflowing || client->holding) && review_client(memory, i))
            filters[count++] = client->filter;
        overflowing |= client->overflowing && client->awaited;
    }
    ledger->overflowing = overflowing;
    if (count == self->hold_count &&
        memcmp(filters, ledger_holds(memory, self->row), count * sizeof *filters) == 0)
        return false;
    ledger->has_held = true;
    holds_set(memory, ledger->self, filters, count);
    return true;
}

/* A list that a dying engine leaves torn is sent again in the next view. */
void holds_set(struct memory *memory, unsigned position, const void *filters, uint32_t count)
{
    struct ledger_member *member = &memory->ledger->members[position];
    struct filter *holds = ledger_holds(memory, member->row);
    memcpy(holds, filters, count * sizeof *holds);
    uint32_t mask = 0;
    for (uint32_t i = 0; i < count; i++)
        mask |= holds[i].mask;
    member->held_mask = mask & ~CHANNEL_MASK_DAEMON;
    member->hold_count = count;
    holds_sum_up(memory->ledger);
}

void holds_sum_up(struct ledger *ledger)
{
    uint32_t mask = 0;
    for (unsigned i = 0; ledger->level >= LEDGER_LEVEL_HOLDS && i < ledger->count; i++)
        mask |= ledger->members[i].held_mask;
    ledger->held_mask = mask;
}
