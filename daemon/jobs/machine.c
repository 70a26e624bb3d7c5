/* This machine's entry in the registry. */
#include "daemon/jobs/machine.h"

#include <sys/utsname.h>

#include "jobs/core/record.h"
#include "jobs/protocol/cores.h"
#include "lib/base/alloc.h"
#include "lib/base/utf8.h"

enum {
    LOOK_MS = 5000, /* it is history, so that it goes after its node, and may be crowded out */
};

void machine_open(struct machine *machine, const struct offer *offer)
{
    *machine = (struct machine){ .cores = cores_count(), .offer = *offer };
    offer_complete(&machine->offer, machine->cores);
}

void machine_step(struct machine *machine, struct replica *replica, uint64_t now_ms)
{
    if (now_ms < machine->due_ms && machine->full_disk == replica->registry.cannot_save)
        return;
    bool changed = machine->full_disk != replica->registry.cannot_save;
    machine->full_disk = replica->registry.cannot_save;
    machine->due_ms = now_ms + LOOK_MS;
    struct utsname system;
    uname(&system);
    struct record_key key = record_machine_key(replica->membership->self.rank);
    json_t *facts = must(json_pack("{so si}", "host", utf8_json_string(system.nodename), "cores",
                                   (int)machine->cores));
    json_object_update_new(facts, offer_to_json(&machine->offer));
    if (machine->full_disk)
        json_object_set_new(facts, "full_disk", json_true());
    json_t *known = replica_find_own(replica, key.text);
    if (changed || !json_equal(facts, known)) {
        char *text = must(json_dumps(facts, JSON_COMPACT));
        replica_post_own(replica, json_pack("{ss ss ss sb}", "op", "put", "key", key.text, "value",
                                            text, REGISTRY_FLAG_HISTORY, true));
        free(text);
    }
    json_decref(known);
    json_decref(facts);
}
