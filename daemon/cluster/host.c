/* The supervisor as the host of the membership protocol. */
#include "daemon/cluster/host.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/core/membership/codec.h"
#include "daemon/core/traffic/handover.h"
#include "daemon/supervisor/status.h"
#include "lib/base/clock.h"

static void send_message(void *context, uint64_t id, const char *address,
                         const struct message *message)
{
    peers_send(context, id, address, codec_from_message(message));
}

/* A promise that is not on disk must not be given, so the daemon ends here and now. To the ring
 * that is a crash, which it survives. */
static void save(void *context, const struct saved_state *saved)
{
    struct node *node = context;
    struct error error;
    node->identity.departed = false; /* only a node that has been admitted has anything to save */
    if (state_save(node->config.state_dir, &node->identity, saved, &error) != 0) {
        log_say(LOG_ERR, "%s", error.text);
        _exit(1);
    }
}

static struct holding freeze(void *context)
{
    struct holding holding = ledger_freeze(memory_lock(context));
    memory_unlock(context);
    return holding;
}

static void install(void *context, const struct handover *handover)
{
    struct node *node = context;
    struct memory *books = memory_lock(node);
    handover_apply(books, handover);
    bool continues = handover->position >= 0 && handover->follows;
    if (!continues && node->departure.step == DEPARTURE_NONE)
        links_abandon(node);
    links_plan(node, handover);
    memory_unlock(node);
    eventfd_write(node->memory.doorbell, 1);
    if (handover->position >= 0)
        trial_forget(node);
    links_advance(node);
    status_note_view(node, handover);
    feed_drain(node);
}

static bool reaches(void *context, const struct node_record *member)
{
    const struct trial *trial = trial_with(context, member);
    return trial && trial->state == TRIAL_PASSED;
}

static void notice(void *context, enum notice notice, uint64_t peer, int detail)
{
    struct node *node = context;
    if (notice == NOTICE_REFUSED) {
        join_refused(node, peer, (enum refusal)detail);
    } else if (notice == NOTICE_FOREIGN) {
        join_foreign(node, peer);
    } else {
        handover_sweep(memory_lock(node));
        memory_unlock(node);
        links_abandon(node);
    }
}

void host_init(struct node *node, struct saved_state saved)
{
    struct membership_host host = { node, send_message, save, freeze, install, reaches, notice };
    struct membership_timing timing = { node->config.heartbeat_ms,
                                        node->config.failure_timeout_ms };
    membership_init(&node->membership, &host, timing, &node->self, saved, clock_now_ms());
}
