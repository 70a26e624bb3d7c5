/* One node's store and ledger in miniature. */
#include "fuzz/books.h"

#include "lib/base/alloc.h"
#include "lib/store/reader.h"

static const struct store_geometry geometry = {
    .log_bytes = 2048,
    .lane_bytes = 512,
    .lane_hot_bytes = 256,
    .entry_bytes = 128,
    .slot_count = 1,
    .alignment = 64,
};

static void open_view(struct traffic *traffic, unsigned count, unsigned self)
{
    static const struct ledger_member members[BOOKS_MEMBERS] = {
        { .rank = 0, .since = 1 },
        { .rank = 1, .since = 1 },
        { .rank = 2, .since = 1 },
    };
    const struct ledger *ledger = traffic->books->ledger;
    ledger_open_view(traffic->books, ledger->view + 1, ledger->next_seq, members, count, self);
    traffic_resume(traffic);
}

struct traffic *books_open(unsigned count, unsigned self)
{
    size_t size = store_slot_offset(&geometry, geometry.slot_count);
    void *memory = memset(must(aligned_alloc(geometry.alignment, size)), 0, size);
    struct books *books = must(calloc(1, sizeof *books));
    books->ledger = must(calloc(1, ledger_size(BOOKS_MEMBERS)));
    store_format(memory, &geometry);
    store_attach(&books->store, memory);
    ledger_attach(books);

    struct traffic *traffic = must(calloc(1, sizeof *traffic));
    traffic->books = books;
    traffic->tuning = (struct traffic_tuning){
        .order = { .window_bytes = 512, .quantum_bytes = 256 },
        .relay = { .entry_bytes = 128, .target_window_bytes = 512, .ring_window_bytes = 4096 },
    };
    open_view(traffic, count, self);
    return traffic;
}

void books_close(struct traffic *traffic)
{
    traffic_close(traffic);
    free(traffic->books->store.header);
    free(traffic->books->ledger);
    free(traffic->books);
    free(traffic);
}

void books_change_view(struct traffic *traffic)
{
    struct books *books = traffic->books;
    ledger_close_view(books, ledger_freeze(books).bytes);
    open_view(traffic, books->ledger->count, books->ledger->self);
}

void books_work(struct traffic *traffic)
{
    unsigned char frame[BOOKS_FRAME_BYTES];
    traffic_fill(traffic);
    for (unsigned side = 0; side < SIDE_COUNT && traffic->books->ledger->count > 1; side++) {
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

int books_read(struct traffic *traffic)
{
    struct reader reader;
    ledger_subscribe(traffic->books, 0, UINT32_MAX, true);
    int result = reader_open(&reader, &traffic->books->store, 0, UINT32_MAX, NULL, 0);
    struct ring_event event;
    while (result == 0 && (result = reader_next(&reader, &event)) == 0) {
        touch(event.data, event.size);
        touch(event.ranks, event.rank_count * sizeof *event.ranks);
        touch(event.channel, event.channel ? strlen(event.channel) : 0);
    }
    reader_close(&reader);
    return result;
}
