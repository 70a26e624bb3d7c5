/* Entries of any content in the two spools, as they are moved to an overflow and as subscribers
 * read them. */
#include "daemon/core/traffic/overflow.h"
#include "fuzz/fuzz.h"
#include "fuzz/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    struct traffic *traffic = memory_open(1, 0);
    struct spool *spools = traffic->memory->store.spools;
    while (input.size > sizeof(struct entry)) {
        enum spool_id id = input_byte(&input) % SPOOL_COUNT;
        struct spool *spool = &spools[id];
        struct entry entry;
        memcpy(&entry, input_take(&input, sizeof entry).data, sizeof entry);
        struct input body = input_take(&input, entry.size % 256);
        /* The daemon itself writes these two. */
        entry.size = (uint32_t)body.size;
        entry.seq %= spools[SPOOL_BROADCAST].marks->visible + 1;
        overflow_make_room(traffic->memory, id, spool->marks->visible, entry_span(&entry));
        spool->marks->visible = spool_write_entry(spool, spool->marks->visible, &entry, body.data);
    }
    int result = memory_read(traffic);
    assert(result == RING_ETIMEOUT || result == RING_EPROTOCOL);
    memory_close(traffic);
    return 0;
}
