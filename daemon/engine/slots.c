/* The engine's mappings of its clients' slots, and their bells. */
#include "daemon/engine/slots.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/engine/compat/gate.h"
#include "lib/base/passing.h"

/* Stands in for a slot that could not be mapped, until its client has been dropped. */
static struct slot unmapped;

static void release(struct slots *slots, struct memory *memory, unsigned slot)
{
    if (memory->slots[slot] != &unmapped) {
        munmap(memory->slots[slot], store_slot_size(&memory->store.geometry));
        close(slots->bells[slot]);
    }
    memory->slots[slot] = NULL;
    slots->serials[slot] = 0;
}

/* The gate needs the low descriptors for connections, so most bells go above them. */
static int keep_bell(int bell, unsigned slot)
{
    return fcntl(bell, F_DUPFD_CLOEXEC, slot < GATE_DESCRIPTORS_MAX / 4 ? 0 : GATE_DESCRIPTORS_MAX);
}

static void adopt(struct slots *slots, struct memory *memory, unsigned slot, const int fds[2])
{
    struct ledger_client *client = &memory->ledger->clients[slot];
    size_t size = store_slot_size(&memory->store.geometry);
    int bell = keep_bell(fds[1], slot);
    void *mapping =
        bell < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0);
    slots->serials[slot] = client->serial;
    if (mapping == MAP_FAILED) {
        close(bell);
        memory->slots[slot] = &unmapped;
        slots->bells[slot] = -1;
        client->broken = true;
        client->awaited = false;
        return;
    }
    madvise(mapping, size, MADV_DONTDUMP);
    memory->slots[slot] = mapping;
    slots->bells[slot] = bell;
    eventfd_write(bell, 1); /* a ring may have been due before now, or died with an engine */
}

static bool receive(struct slots *slots, struct memory *memory)
{
    struct engine_slot given;
    int fds[2] = { -1, -1 };
    size_t fd_count = 0;
    if (passing_receive(ENGINE_FD_SLOTS, &given, sizeof given, fds, 2, &fd_count) != sizeof given)
        return false;
    if (given.serial == memory->ledger->clients[given.slot].serial &&
        slots->serials[given.slot] == 0)
        adopt(slots, memory, (unsigned)given.slot, fds);
    while (fd_count > 0)
        close(fds[--fd_count]);
    return true;
}

bool slots_follow(struct slots *slots, struct memory *memory)
{
    const struct ledger *ledger = memory->ledger;
    if (slots->attachments == ledger->attachments)
        return true;
    for (unsigned i = 0; i < STORE_SLOTS_MAX; i++) {
        if (slots->serials[i] != 0 &&
            (i >= ledger->client_limit || slots->serials[i] != ledger->clients[i].serial))
            release(slots, memory, i);
    }
    while (receive(slots, memory))
        continue;
    for (unsigned i = 0; i < ledger->client_limit; i++) {
        if (slots->serials[i] != ledger->clients[i].serial)
            return false;
    }
    slots->attachments = ledger->attachments;
    return true;
}

void slots_ring(const struct slots *slots, unsigned slot)
{
    if (slots->serials[slot] != 0)
        eventfd_write(slots->bells[slot], 1);
}
