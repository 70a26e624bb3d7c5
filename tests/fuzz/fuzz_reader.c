/* Entries of any content in the two logs, as a subscriber reads them. */
#include "fuzz/books.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    struct traffic *traffic = books_open(1, 0);
    struct log *logs = traffic->books->store.logs;
    while (input.size > sizeof(struct entry)) {
        struct log *log = &logs[input_byte(&input) % LOG_COUNT];
        struct entry entry;
        memcpy(&entry, input_take(&input, sizeof entry).data, sizeof entry);
        struct input body = input_take(&input, entry.size % 256);
        /* The daemon itself writes these two. */
        entry.size = (uint32_t)body.size;
        entry.seq %= logs[LOG_BROADCAST].marks->visible + 1;
        log->marks->visible = log_write_entry(log, log->marks->visible, &entry, body.data);
    }
    int result = books_read(traffic);
    assert(result == RING_ETIMEOUT || result == RING_EPROTOCOL);
    books_close(traffic);
    return 0;
}
