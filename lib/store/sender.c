/* A client's end of its lane. */
#include "lib/store/sender.h"

void sender_init(struct sender *sender, const struct store *store, struct slot *slot)
{
    *sender = (struct sender){ .store = store, .slot = slot };
    sender->posted = sender->reaped = sender->slot->posted;
}

static void count(struct sender *sender, enum outcome outcome)
{
    struct ring_tally *tally = &sender->tally;
    sender->latest = outcome;
    if (outcome == OUTCOME_CONFIRMED) {
        tally->confirmed++;
        return;
    }
    if (outcome == OUTCOME_REFUSED)
        tally->refused++;
    else
        tally->unknown++;
    if (tally->first_failed == 0) {
        tally->first_failed = tally->confirmed + 1;
        sender->first_failure = outcome;
    }
}

static void reap_record(struct sender *sender, enum outcome if_open)
{
    const struct record *record = store_record(sender->store, sender->slot, sender->reaped);
    sender->reaped += record_span(record);
    if (record->to != RECORD_FILLER)
        count(sender, record->outcome == OUTCOME_OPEN ? if_open : record->outcome);
}

void sender_reap(struct sender *sender, uint64_t end, bool abandon)
{
    uint64_t settled = sender->slot->settled;
    while (sender->reaped < MIN(end, settled))
        reap_record(sender, OUTCOME_CONFIRMED);
    while (abandon && sender->reaped < end)
        reap_record(sender, OUTCOME_UNKNOWN);
}

static bool has_room(struct sender *sender, uint64_t span)
{
    uint64_t lane_bytes = sender->store->geometry.lane_bytes;
    if (sender->posted + span - sender->reaped > lane_bytes)
        sender_reap(sender, sender->posted, false);
    return sender->posted + span - sender->reaped <= lane_bytes;
}

static void publish(struct sender *sender, uint64_t span)
{
    sender->posted += span;
    sender->slot->posted = sender->posted;
}

bool sender_post(struct sender *sender, int to, const char *channel, const void *data, size_t size)
{
    const struct store_geometry *geometry = &sender->store->geometry;
    struct record header = {
        .size = (uint32_t)size,
        .to = to,
        .channel_mask = channel_mask(channel),
        .channel_size = (uint8_t)(strlen(channel) + 1),
    };
    uint64_t span = record_span(&header);
    uint64_t start = sender->posted % geometry->lane_bytes;
    if (start > 0 && start + span > geometry->lane_hot_bytes) {
        uint64_t rest = geometry->lane_bytes - start;
        if (!has_room(sender, rest))
            return false;
        *store_record(sender->store, sender->slot, sender->posted) =
            (struct record){ .size = (uint32_t)(rest - sizeof header), .to = RECORD_FILLER };
        publish(sender, rest);
        start = 0;
    }
    if (!has_room(sender, span))
        return false;

    unsigned char *bytes = sender->slot->lane + start;
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, channel, header.channel_size);
    if (size > 0)
        memcpy(bytes + sizeof header + header.channel_size, data, size);
    sender->latest_offset = sender->posted;
    publish(sender, span);
    return true;
}

bool sender_must_ring(struct sender *sender)
{
    return sender->slot->wake_engine && atomic_exchange(&sender->slot->wake_engine, 0);
}
