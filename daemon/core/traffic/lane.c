/* The daemon's end of a client's lane. */
#include "daemon/core/traffic/lane.h"

enum {
    LANES_KEPT_BUSY = 8, /* though they are idle, so that their next message is seen at once */
};

/* A private copy of a record's header, checked against the lane's bounds. */
struct found {
    struct record header;
    struct record *shared;
    uint64_t span;
};

/* Look at the record at `offset`, if one ends by `limit`. */
static bool find(struct memory *memory, unsigned slot, uint64_t offset, uint64_t limit,
                 struct found *found)
{
    struct ledger_client *client = &memory->ledger->clients[slot];
    if (offset >= limit || !client->attached || client->broken)
        return false;
    uint64_t lane_bytes = memory->store.geometry.lane_bytes;
    uint64_t start = offset % lane_bytes;
    client->broken = start % sizeof(struct record) != 0 || limit - offset > lane_bytes;
    if (client->broken)
        return false;

    found->shared = (struct record *)(void *)(memory->slots[slot]->lane + start);
    memcpy(&found->header, found->shared, sizeof found->header);
    const struct record *header = &found->header;
    found->span = record_span(header);
    bool valid = found->span <= MIN(limit - offset, lane_bytes - start);
    if (valid && header->to != RECORD_FILLER) {
        const char *channel = (const char *)(found->shared + 1);
        valid = header->to >= RING_RIGHT && header->size <= RING_MESSAGE_MAX &&
                header->channel_size >= 1 && header->channel_size <= RING_CHANNEL_MAX + 1 &&
                channel[header->channel_size - 1] == '\0';
    }
    if (!valid)
        client->broken = true;
    return valid;
}

static bool is_open(const struct record *record)
{
    return record->to != RECORD_FILLER && record->outcome == OUTCOME_OPEN;
}

static void note_taken(struct memory *memory, unsigned slot, uint64_t end)
{
    struct ledger_client *client = &memory->ledger->clients[slot];
    if (end > client->taken)
        atomic_store_explicit(&client->taken, end, memory_order_release);
}

/* Hand back to the client the records from `offset` on that need nothing more. */
static void settle_from(struct memory *memory, unsigned slot, uint64_t offset)
{
    struct slot *shared = memory->slots[slot];
    struct ledger_client *client = &memory->ledger->clients[slot];
    struct found found;
    while (find(memory, slot, offset, client->taken, &found) && !is_open(&found.header))
        offset += found.span;
    atomic_store_explicit(&client->settled, offset, memory_order_release);
    if (offset != shared->settled) {
        shared->settled = offset;
        memory->fresh_outcomes[slot] = memory->any_fresh_outcome = true;
    }
}

static void settle(struct memory *memory, unsigned slot)
{
    settle_from(memory, slot, memory->ledger->clients[slot].settled);
}

static int32_t resolve(const struct ledger *ledger, int32_t to)
{
    if (to != RING_LEFT && to != RING_RIGHT)
        return to;
    enum side side = to == RING_LEFT ? SIDE_LEFT : SIDE_RIGHT;
    return ledger->members[ring_neighbour(ledger->count, ledger->self, side)].rank;
}

static uint32_t hash_of(const struct found *found)
{
    return channel_hash((const char *)(found->shared + 1), found->header.channel_size);
}

static bool member_holds(const struct memory *memory, const struct ledger_member *member,
                         struct filter channel)
{
    const struct filter *holds = ledger_holds(memory, member->row);
    for (uint32_t i = 0; (member->held_mask & channel.mask) != 0 && i < member->hold_count; i++) {
        if ((holds[i].mask & channel.mask) != 0 &&
            (holds[i].hash == 0 || holds[i].hash == channel.hash))
            return true;
    }
    return false;
}

/* Whether a record must wait for a subscriber at its target: see holds.h. */
static bool is_held(const struct memory *memory, const struct found *found, int32_t target)
{
    const struct ledger *ledger = memory->ledger;
    if ((ledger->held_mask & found->header.channel_mask) == 0)
        return false;
    struct filter channel = { found->header.channel_mask, hash_of(found) };
    for (unsigned i = 0; i < ledger->count; i++) {
        const struct ledger_member *member = &ledger->members[i];
        if ((target == RING_ALL || target == member->rank) && member_holds(memory, member, channel))
            return true;
    }
    return false;
}

int32_t lane_peek(struct memory *memory, unsigned slot, struct lane_cursor *cursor)
{
    if (!memory->ledger->clients[slot].attached)
        return LANE_EMPTY;
    if (slot >= LEDGER_OLD_SLOTS && memory->ledger->level < LEDGER_LEVEL_HOLDS) {
        lane_sweep(memory, slot); /* the level has fallen since it attached */
        return LANE_EMPTY;
    }
    struct slot *shared = memory->slots[slot];
    uint64_t settled = memory->ledger->clients[slot].settled;
    if (cursor->offset < settled)
        *cursor = (struct lane_cursor){ .offset = settled };
    struct found found;
    while (find(memory, slot, cursor->offset, shared->posted, &found)) {
        if (is_open(&found.header)) {
            int32_t target = resolve(memory->ledger, found.header.to);
            return is_held(memory, &found, target) ? LANE_HELD : target;
        }
        cursor->offset += found.span;
        note_taken(memory, slot, cursor->offset);
        settle(memory, slot);
    }
    return LANE_EMPTY;
}

bool lane_resending(const struct memory *memory, unsigned slot, const struct lane_cursor *cursor)
{
    return cursor->offset < memory->ledger->clients[slot].taken;
}

/* Whether a record belongs in an entry for `target`. "Left" and "right" are fixed to a rank when
 * first sent, since a message that is sent again must go to the same node. */
static bool claim(const struct ledger *ledger, struct found *found, int32_t target)
{
    if (!is_open(&found->header) || resolve(ledger, found->header.to) != target)
        return false;
    if (found->header.to != target)
        found->shared->to = target;
    return true;
}

const void *lane_take(struct memory *memory, unsigned slot, struct lane_cursor *cursor,
                      int32_t target, uint32_t max_bytes, struct entry *entry)
{
    const struct ledger *ledger = memory->ledger;
    uint64_t posted = memory->slots[slot]->posted;
    struct found found;
    if (!find(memory, slot, cursor->offset, posted, &found) || !claim(ledger, &found, target) ||
        cursor->part_offset >= found.span) {
        memory->ledger->clients[slot].broken = true;
        return NULL;
    }
    const unsigned char *body = (const unsigned char *)found.shared + cursor->part_offset;
    *entry = (struct entry){
        .kind = found.span > max_bytes ? ENTRY_PART : ENTRY_BATCH,
        .slot = (uint16_t)slot,
        .origin = ledger->members[ledger->self].rank,
        .target = target,
        .channel_mask = found.header.channel_mask,
        .part_offset = cursor->part_offset,
        .lane_offset = cursor->offset,
    };

    if (entry->kind == ENTRY_PART) {
        entry->part_channel = hash_of(&found);
        entry->size = (uint32_t)MIN(max_bytes, found.span - cursor->part_offset);
        note_taken(memory, slot, cursor->offset + found.span);
        cursor->part_offset += entry->size;
        if (cursor->part_offset == found.span) {
            entry->count = 1;
            entry->user_count = record_is_users(&found.header);
            *cursor = (struct lane_cursor){ .offset = lane_end(entry) };
        }
        return body;
    }

    /* A body is contiguous, so a batch ends where the lane wraps. */
    uint64_t lane_bytes = memory->store.geometry.lane_bytes;
    uint64_t limit = MIN(posted, cursor->offset - cursor->offset % lane_bytes + lane_bytes);
    do {
        entry->size += (uint32_t)found.span;
        entry->count++;
        entry->user_count += record_is_users(&found.header);
        entry->channel_mask |= found.header.channel_mask;
        cursor->offset += found.span;
    } while (find(memory, slot, cursor->offset, limit, &found) &&
             entry->size + found.span <= max_bytes && !is_held(memory, &found, target) &&
             claim(ledger, &found, target));
    note_taken(memory, slot, cursor->offset);
    return body;
}

void lane_refuse(struct memory *memory, unsigned slot, struct lane_cursor *cursor)
{
    struct found found;
    if (find(memory, slot, cursor->offset, memory->slots[slot]->posted, &found))
        found.shared->outcome = OUTCOME_REFUSED;
}

void lane_confirm(struct memory *memory, const struct entry *entry)
{
    unsigned slot = entry->slot;
    if (entry->count == 0 || !memory->ledger->clients[slot].attached)
        return;
    uint64_t settled = memory->ledger->clients[slot].settled;
    if (entry->lane_offset < settled || lane_end(entry) > memory->ledger->clients[slot].taken)
        return; /* swept meanwhile; the room may hold other records by now */

    enum spool_id id = entry->target == RING_ALL ? SPOOL_BROADCAST : SPOOL_INBOX;
    if (entry->channel_mask != CHANNEL_MASK_DAEMON)
        memory->ledger->counters.sent[id] += entry->count;
    if (entry->lane_offset == settled) {
        settle_from(memory, slot, lane_end(entry));
        return;
    }
    struct found found;
    for (uint64_t offset = entry->lane_offset; find(memory, slot, offset, lane_end(entry), &found);
         offset += found.span)
        found.shared->outcome = OUTCOME_CONFIRMED;
    settle(memory, slot);
}

bool lane_awaits(struct memory *memory, unsigned slot, int32_t rank)
{
    const struct ledger_client *client = &memory->ledger->clients[slot];
    if (!client->attached)
        return false;
    struct found found;
    for (uint64_t offset = memory->ledger->clients[slot].settled;
         find(memory, slot, offset, client->taken, &found); offset += found.span) {
        if (is_open(&found.header) && found.header.to == rank)
            return true;
    }
    return false;
}

void lane_review(struct memory *memory, unsigned slot)
{
    const struct ledger *ledger = memory->ledger;
    if (!ledger->clients[slot].attached)
        return;
    struct found found;
    for (uint64_t offset = memory->ledger->clients[slot].settled;
         find(memory, slot, offset, ledger->clients[slot].taken, &found); offset += found.span) {
        if (!is_open(&found.header) || found.header.to == RING_ALL)
            continue;
        /* A target that has entered anew has forgotten what it delivered. */
        int position = ledger_position(ledger, found.header.to);
        if (position < 0 || ledger->members[position].since == ledger->view)
            found.shared->outcome = OUTCOME_UNKNOWN;
    }
    settle(memory, slot);
}

void lane_sweep(struct memory *memory, unsigned slot)
{
    const struct ledger_client *client = &memory->ledger->clients[slot];
    if (!client->attached)
        return;
    struct slot *shared = memory->slots[slot];
    uint64_t posted = shared->posted;
    uint64_t offset = client->settled;
    struct found found;
    for (; find(memory, slot, offset, posted, &found); offset += found.span) {
        if (is_open(&found.header))
            found.shared->outcome = offset < client->taken ? OUTCOME_UNKNOWN : OUTCOME_REFUSED;
    }
    note_taken(memory, slot, offset);
    settle(memory, slot);
}

bool lane_settled(const struct memory *memory, unsigned slot)
{
    const struct ledger_client *client = &memory->ledger->clients[slot];
    if (!client->attached || client->broken)
        return true;
    return client->settled >= memory->slots[slot]->posted;
}

void lanes_poll(struct lanes *lanes, const struct memory *memory, unsigned count)
{
    unsigned limit = memory->ledger->client_limit;
    for (count = MIN(count, limit); count > 0; count--) {
        unsigned slot = lanes->next_polled < limit ? lanes->next_polled : 0;
        unsigned place = lanes->places[slot];
        lanes->next_polled = slot + 1;
        if (place == 0 && !lane_settled(memory, slot)) {
            lanes->busy[lanes->busy_count++] = (uint16_t)slot;
            lanes->places[slot] = (uint16_t)lanes->busy_count;
        } else if (place != 0 && lanes->busy_count > LANES_KEPT_BUSY &&
                   lane_settled(memory, slot)) {
            uint16_t last = lanes->busy[--lanes->busy_count];
            lanes->busy[place - 1] = last;
            lanes->places[last] = (uint16_t)place;
            lanes->places[slot] = 0;
        }
    }
}
