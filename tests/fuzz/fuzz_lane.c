/* A client that subscribes and posts messages, and also overwrites any part of its slot. */
#include "fuzz/fuzz.h"
#include "fuzz/memory.h"

enum action {
    ACTION_POST,
    ACTION_SCRIBBLE,
    ACTION_WORK,
    ACTION_CHANGE_VIEW,
    ACTION_COUNT,
};

/* Append a well-formed record, without looking at what the lane holds. */
static void post(const struct store *store, struct slot *slot, struct input *input)
{
    struct record record = { .size = input_byte(input), .channel_size = 1, .channel_mask = 1 };
    record.to = RING_RIGHT + (int)(input_byte(input) % 8);
    uint64_t start = slot->posted % store->geometry.lane_bytes;
    if (start + record_span(&record) <= store->geometry.lane_bytes) {
        memset(slot->lane + start, 0, record_span(&record));
        memcpy(slot->lane + start, &record, sizeof record);
        slot->posted += record_span(&record);
    }
}

static void scribble(const struct store *store, struct slot *slot, struct input *input)
{
    size_t slot_bytes = store_slot_size(&store->geometry);
    size_t offset = 4 * input_byte(input) % slot_bytes;
    struct input bytes = input_piece(input);
    memcpy((unsigned char *)slot + offset, bytes.data, MIN(bytes.size, slot_bytes - offset));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    struct traffic *traffic = memory_open(1 + input_byte(&input) % MEMORY_MEMBERS, 0);
    struct memory *memory = traffic->memory;
    ledger_subscribe(memory, 0, filter_make(CHANNEL_MASK_USERS, NULL), false);
    while (input.size > 0) {
        enum action action = input_byte(&input) % ACTION_COUNT;
        if (action == ACTION_POST)
            post(&memory->store, memory->slots[0], &input);
        else if (action == ACTION_SCRIBBLE)
            scribble(&memory->store, memory->slots[0], &input);
        else if (action == ACTION_WORK)
            memory_work(traffic);
        else
            memory_change_view(traffic);
    }

    /* Whatever it wrote, its slot can be had back. */
    ledger_freeze(memory);
    lane_sweep(memory, 0);
    assert(lane_settled(memory, 0));
    memory_close(traffic);
    return 0;
}
