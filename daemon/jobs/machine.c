/* This machine's entry in the registry. */
#include "daemon/jobs/machine.h"

#include <sys/utsname.h>

#include "daemon/warnings.h"
#include "jobs/core/record.h"
#include "jobs/protocol/cores.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"

enum {
    LOOK_MS = 5000, /* it is history, so that it goes after its node, and may be crowded out */
};

void machine_open(struct machine *machine, const struct offer *offer, bool by_account)
{
    *machine =
        (struct machine){ .cores = cores_count(), .offer = *offer, .by_account = by_account };
    offer_complete(&machine->offer, machine->cores);
}

/* A member of release 0.1.0 has no entry; any other soon has. */
static void compare(struct machine *machine, const struct replica *replica)
{
    const struct view *view = replica->membership->saved.view;
    machine->compared = true;
    machine->dissenter[0] = '\0';
    for (unsigned i = 0; i < view->member_count && machine->dissenter[0] == '\0'; i++) {
        const struct node_record *node = &view->nodes[i];
        json_t *facts = replica_find_own(replica, record_machine_key(node->rank).text);
        if (node->id != replica->membership->self.id &&
            (node->speaks.newest < REGISTRY_PROTOCOL ||
             (facts && json_object_get(facts, "job_user") == NULL)))
            text_copy(machine->dissenter, sizeof machine->dissenter, node->name);
        json_decref(facts);
    }
}

void machine_warn(const struct machine *machine, json_t *warnings)
{
    if (machine->dissenter[0] != '\0')
        warnings_add(
            warnings, WARNING_JOB_USER,
            "its job_user is \"submitter\", but %s's is \"daemon\", whose users can act as "
            "anybody; give all members the same, and restart them",
            machine->dissenter);
}

void machine_step(struct machine *machine, struct replica *replica, uint64_t now_ms)
{
    if (machine->by_account && !machine->compared)
        compare(machine, replica);
    bool changed = machine->full_disk != replica->registry.cannot_save;
    if (now_ms < machine->due_ms && !changed)
        return;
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
    if (machine->by_account)
        json_object_set_new(facts, "job_user", json_string("submitter"));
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
