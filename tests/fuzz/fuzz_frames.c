/* Frames of the type FRAME_TYPE from a neighbour, at a node that is itself sending. */
#include "fuzz/fuzz.h"
#include "fuzz/memory.h"
#include "lib/store/sender.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const int targets[] = { [FRAME_A] = RING_ALL, [FRAME_B] = RING_RIGHT };
    struct input input = { data, size };
    struct traffic *traffic = memory_open(MEMORY_MEMBERS, input_byte(&input) % MEMORY_MEMBERS);
    const struct ledger *ledger = traffic->memory->ledger;
    struct sender sender;
    sender_init(&sender, &traffic->memory->store, traffic->memory->slots[0]);

    enum absorbed absorbed = ABSORBED;
    while (input.size > 0 && absorbed != ABSORB_INVALID) {
        sender_post(&sender, targets[FRAME_TYPE], "c", "hello", 5);
        memory_work(traffic);
        struct input frame = input_piece(&input);
        if (frame.size == 0)
            memory_change_view(traffic);
        else
            absorbed = traffic_absorb(traffic, ledger->view, FRAME_TYPE, frame.data, frame.size);
        assert(traffic->memory->store.spools[SPOOL_BROADCAST].marks->visible <= ledger->head);
    }
    memory_change_view(traffic);
    int result = memory_read(traffic);
    assert(result == RING_ETIMEOUT || result == RING_EPROTOCOL);
    memory_close(traffic);
    return 0;
}
