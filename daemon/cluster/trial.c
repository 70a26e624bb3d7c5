/* Whether an MPI link to another node could be made. */
#include "daemon/cluster/trial.h"

#include "daemon/supervisor/node.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

static struct trial *find(struct node *node, uint64_t peer, bool ours)
{
    for (unsigned i = 0; i < TRIALS_MAX; i++) {
        struct trial *trial = &node->trials.list[i];
        if (trial->state != TRIAL_FREE && trial->peer == peer && trial->ours == ours)
            return trial;
    }
    return NULL;
}

static void enter(struct trial *trial, enum trial_state state, unsigned half_timeouts)
{
    trial->probe = sd_event_source_disable_unref(trial->probe);
    trial->state = state;
    trial->expires_ms = clock_now_ms() + half_timeouts * trial->node->config.failure_timeout_ms / 2;
}

static struct trial *begin(struct node *node, uint64_t peer, bool ours)
{
    for (unsigned i = 0; i < TRIALS_MAX; i++) {
        struct trial *trial = &node->trials.list[i];
        if (trial->state == TRIAL_FREE) {
            *trial = (struct trial){ .node = node, .ours = ours, .peer = peer };
            enter(trial, TRIAL_ASKED, 4);
            return trial;
        }
    }
    return NULL;
}

/* `failure` is NULL for a pass. */
static void conclude(struct trial *trial, const char *failure)
{
    struct node *node = trial->node;
    if (!trial->ours) {
        peers_send(node, trial->peer, NULL,
                   json_pack("{s:s, s:s, s:s*, s:b}", "type", "verdict", "mpi",
                             node->engine.address, "failure", failure, "moves",
                             join_would_follow(node, trial->target)));
        enter(trial, TRIAL_FREE, 0);
        return;
    }
    enter(trial, failure ? TRIAL_FAILED : TRIAL_PASSED, failure ? 1 : 2);
    error_set(&trial->failure, "%s", failure ? failure : "");
    if (node->membership.position >= 0)
        return;
    if (failure) {
        node->trials.latest_failure = trial->failure;
        log_sparingly(LOG_NOTICE, "cannot return to the ring yet: %s", failure);
    } else {
        membership_hurry(&node->membership, clock_now_ms());
    }
}

static void conclude_probe(struct trial *trial, int error)
{
    const struct node_record *self = &trial->node->self;
    struct error failure;
    error_set(&failure, "%s cannot reach the MPI port of %s at %s (%s); %s", self->name,
              peers_name(trial->node, trial->peer), trial->target, strerror(error),
              node_has_ipv6(self) == (trial->target[0] == '[')
                  ? "open the MPI ports between them"
                  : "give --listen an IPv4 address on both, or an IPv6 one on both");
    conclude(trial, error != 0 ? failure.text : NULL);
}

static int on_probe(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
    conclude_probe(context, error);
    return 0;
}

static void probe(struct trial *trial, const char *target)
{
    text_copy(trial->target, sizeof trial->target, target);
    struct address address;
    struct error error;
    errno = EINVAL;
    int fd = address_parse(&address, trial->target, false, &error) == 0
                 ? address_dial(&address, NULL)
                 : -1;
    if (fd < 0) {
        conclude_probe(trial, errno);
        return;
    }
    enter(trial, TRIAL_PROBING, 2);
    sd_event_add_io(trial->node->loop, &trial->probe, fd, EPOLLOUT, on_probe, trial);
    sd_event_source_set_io_fd_own(must(trial->probe), true);
}

const struct trial *trial_with(struct node *node, const struct node_record *peer)
{
    struct trial *trial = find(node, peer->id, true);
    if (!trial)
        trial = begin(node, peer->id, true);
    if (trial && trial->state == TRIAL_ASKED && node->engine.ready)
        peers_send(node, peer->id, peer->address,
                   json_pack("{s:s, s:s}", "type", "trial", "mpi", node->engine.address));
    return trial;
}

void trial_forget(struct node *node)
{
    node->trials.latest_failure.text[0] = '\0';
    for (unsigned i = 0; i < TRIALS_MAX; i++) {
        if (node->trials.list[i].ours)
            enter(&node->trials.list[i], TRIAL_FREE, 0);
    }
}

void trial_hear_request(struct node *node, uint64_t from, json_t *message)
{
    struct trial *trial =
        node->engine.ready && !find(node, from, false) ? begin(node, from, false) : NULL;
    if (trial)
        probe(trial, text_at(message, "mpi"));
}

void trial_hear_verdict(struct node *node, uint64_t from, json_t *message)
{
    struct trial *trial = find(node, from, true);
    const char *failure = text_at(message, "failure");
    if (!trial || trial->state != TRIAL_ASKED)
        return;
    if (failure[0] != '\0')
        conclude(trial, failure);
    else
        probe(trial, text_at(message, "mpi"));
}

void trial_tick(struct node *node, uint64_t now_ms)
{
    for (unsigned i = 0; i < TRIALS_MAX; i++) {
        struct trial *trial = &node->trials.list[i];
        if (trial->state == TRIAL_FREE || now_ms < trial->expires_ms)
            continue;
        struct error silence;
        error_set(&silence, "%s does not answer on its control port",
                  peers_name(node, trial->peer));
        if (trial->state == TRIAL_PROBING)
            conclude_probe(trial, ETIMEDOUT);
        else if (trial->state == TRIAL_ASKED)
            conclude(trial, silence.text);
        else
            enter(trial, TRIAL_FREE, 0);
    }
}

void trial_close(struct node *node)
{
    for (unsigned i = 0; i < TRIALS_MAX; i++)
        node->trials.list[i].probe = sd_event_source_disable_unref(node->trials.list[i].probe);
}
