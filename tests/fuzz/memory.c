/* One node's store and ledger in miniature. */
#include "fuzz/memory.h"

#include "lib/base/alloc.h"
#include "lib/store/reader.h"

static const struct store_geometry geometry = {
    .spool_bytes = 2048,
    .lane_bytes = 512,
    .lane_hot_bytes = 256,
    .entry_bytes = 128,
    .overflow_bytes = 1024,
    .hold_bytes = 128,
    .slot_count = 2,
    .alignment = 64,
};

static void open_view(struct traffic *traffic, unsigned count, unsigned self)
{
    static const struct ledger_member members[MEMORY_MEMBERS] = {
        { .rank = 0, .since = 1 },
        { .rank = 1, .since = 1 },
        { .rank = 2, .since = 1 },
    };
    const struct ledger *ledger = traffic->memory->ledger;
    ledger_open_view(traffic->memory, ledger->view + 1, LEDGER_LEVEL_HOLDS, ledger->next_seq,
                     members, count, self);
    traffic_resume(traffic);
}

static void *zeroed(size_t size)
{
    return memset(must(aligned_alloc(geometry.alignment, size)), 0, size);
}

struct traffic *memory_open(unsigned count, unsigned self)
{
    void *mapping = zeroed(store_size(&geometry));
    struct memory *memory = must(calloc(1, sizeof *memory));
    memory->ledger = must(calloc(1, ledger_size(&geometry, MEMORY_MEMBERS)));
    store_format(mapping, &geometry);
    store_attach(&memory->store, mapping);
    for (unsigned slot = 0; slot < geometry.slot_count; slot++)
        ledger_attach(memory, slot, zeroed(store_slot_size(&geometry)));
    ledger_subscribe(memory, MEMORY_SLOW_SLOT, filter_make(UINT32_MAX >> 1, "c"), false);

    struct traffic *traffic = must(calloc(1, sizeof *traffic));
    traffic->memory = memory;
    traffic->tuning = (struct traffic_tuning){
        .order = { .window_bytes = 512, .quantum_bytes = 256 },
        .relay = { .entry_bytes = 128, .target_window_bytes = 512, .ring_window_bytes = 4096 },
    };
    open_view(traffic, count, self);
    return traffic;
}

void memory_close(struct traffic *traffic)
{
    traffic_close(traffic);
    free(traffic->memory->store.header);
    for (unsigned slot = 0; slot < geometry.slot_count; slot++)
        free(traffic->memory->slots[slot]);
    free(traffic->memory->ledger);
    free(traffic->memory);
    free(traffic);
}

void memory_change_view(struct traffic *traffic)
{
    struct memory *memory = traffic->memory;
    ledger_close_view(memory, ledger_freeze(memory).bytes);
    open_view(traffic, memory->ledger->count, memory->ledger->self);
}

void memory_work(struct traffic *traffic)
{
    unsigned char frame[MEMORY_FRAME_BYTES];
    traffic_fill(traffic);
    for (unsigned side = 0; side < SIDE_COUNT && traffic->memory->ledger->count > 1; side++) {
        for (unsigned type = 0; type < FRAME_TYPE_COUNT; type++) {
            while (traffic_emit(traffic, side, type, frame, sizeof frame) > 0)
                continue;
        }
    }
}

static void touch(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        (void)((const volatile unsigned char *)bytes)[i];
}

static int read_slot(struct memory *memory, unsigned slot)
{
    struct reader reader;
    int result = reader_open(&reader, &memory->store, memory->slots[slot], UINT32_MAX, NULL, 0);
    struct ring_event event;
    while (result == 0 && (result = reader_next(&reader, &event)) == 0) {
        touch(event.data, event.size);
        touch(event.ranks, event.rank_count * sizeof *event.ranks);
        touch(event.channel, event.channel ? strlen(event.channel) : 0);
    }
    reader_close(&reader);
    return result;
}

int memory_read(struct traffic *traffic)
{
    int slow = read_slot(traffic->memory, MEMORY_SLOW_SLOT);
    assert(slow == RING_ETIMEOUT || slow == RING_EPROTOCOL || slow == RING_EOVERRUN);
    ledger_subscribe(traffic->memory, 0, filter_make(UINT32_MAX, NULL), true);
    return read_slot(traffic->memory, 0);
}
