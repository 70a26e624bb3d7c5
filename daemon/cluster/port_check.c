/* Whether an MPI link to another node could be made. */
#include "daemon/cluster/port_check.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/cluster/messages.h"
#include "daemon/log.h"
#include "daemon/shortage.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

static const char *mpi_address(const struct port_checks *checks)
{
    return checks->hooks.mpi_address(checks->hooks.context);
}

static struct port_check *find(struct port_checks *checks, uint64_t peer, bool ours)
{
    for (unsigned i = 0; i < PORT_CHECKS_MAX; i++) {
        struct port_check *check = &checks->list[i];
        if (check->state != CHECK_FREE && check->peer == peer && check->ours == ours)
            return check;
    }
    return NULL;
}

static void enter(struct port_check *check, enum check_state state, unsigned half_timeouts)
{
    check->probe = sd_event_source_disable_unref(check->probe);
    check->state = state;
    check->expires_ms =
        clock_now_ms() + half_timeouts * check->checks->membership->timing.failure_ms / 2;
}

static struct port_check *begin(struct port_checks *checks, uint64_t peer, bool ours)
{
    for (unsigned i = 0; i < PORT_CHECKS_MAX; i++) {
        struct port_check *check = &checks->list[i];
        if (check->state == CHECK_FREE) {
            *check = (struct port_check){ .checks = checks, .ours = ours, .peer = peer };
            enter(check, CHECK_ASKED, 4);
            return check;
        }
    }
    return NULL;
}

/* `failure` is NULL for a pass. */
static void conclude(struct port_check *check, const char *failure)
{
    struct port_checks *checks = check->checks;
    if (!check->ours) {
        peers_send(checks->peers, check->peer, NULL,
                   json_pack("{s:s, s:s, s:s*, s:b}", "type", MESSAGE_PORT_RESULT, "mpi",
                             mpi_address(checks), "failure", failure, "moves",
                             checks->hooks.would_move(checks->hooks.context, check->target)));
        enter(check, CHECK_FREE, 0);
        return;
    }
    enter(check, failure ? CHECK_FAILED : CHECK_PASSED, failure ? 1 : 2);
    if (checks->membership->position >= 0)
        return;
    if (failure) {
        error_set(&checks->latest_failure, "%s", failure);
        log_sparingly(LOG_NOTICE, "cannot return to the ring yet: %s", failure);
    } else {
        membership_hurry(checks->membership, clock_now_ms());
    }
}

static void conclude_probe(struct port_check *check, int error)
{
    const struct node_record *self = &check->checks->membership->self;
    struct error failure;
    error_set(&failure, "%s cannot reach the MPI port of %s at %s (%s); %s", self->name,
              peers_name(check->checks->peers, check->peer), check->target, strerror(error),
              node_has_ipv6(self) == (check->target[0] == '[')
                  ? "open the MPI ports between them"
                  : "give --listen an IPv4 address on both, or an IPv6 one on both");
    conclude(check, error != 0 ? failure.text : NULL);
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

static void probe(struct port_check *check, const char *target)
{
    text_copy(check->target, sizeof check->target, target);
    struct address address;
    struct error error;
    errno = EINVAL;
    int fd = address_parse(&address, check->target, false, &error) == 0
                 ? address_dial(&address, NULL)
                 : -1;
    int failure = errno;
    enter(check, CHECK_PROBING, 2);
    sd_event *loop = check->checks->peers->endpoint->loop;
    int result =
        fd < 0 ? -failure : sd_event_add_io(loop, &check->probe, fd, EPOLLOUT, on_probe, check);
    if (result >= 0) {
        sd_event_source_set_io_fd_own(check->probe, true);
        return;
    }
    if (fd >= 0)
        close(fd);
    const char *shortage = shortage_note(-result);
    if (shortage) {
        error_set(&error, "on %s, %s", check->checks->membership->self.name, shortage);
        conclude(check, error.text);
    } else {
        conclude_probe(check, -result);
    }
}

bool port_check_passed(struct port_checks *checks, const struct node_record *peer)
{
    struct port_check *check = find(checks, peer->id, true);
    if (!check)
        check = begin(checks, peer->id, true);
    if (check && check->state == CHECK_ASKED && mpi_address(checks)[0] != '\0')
        peers_send(checks->peers, peer->id, peer->address,
                   json_pack("{s:s, s:s}", "type", MESSAGE_PORT_CHECK, "mpi", mpi_address(checks)));
    return check && check->state == CHECK_PASSED;
}

void port_check_forget(struct port_checks *checks)
{
    checks->latest_failure.text[0] = '\0';
    for (unsigned i = 0; i < PORT_CHECKS_MAX; i++) {
        if (checks->list[i].ours)
            enter(&checks->list[i], CHECK_FREE, 0);
    }
}

void port_check_hear_request(struct port_checks *checks, uint64_t from, json_t *message)
{
    struct port_check *check = mpi_address(checks)[0] != '\0' && !find(checks, from, false)
                                   ? begin(checks, from, false)
                                   : NULL;
    if (check)
        probe(check, text_at(message, "mpi"));
}

void port_check_hear_result(struct port_checks *checks, uint64_t from, json_t *message)
{
    struct port_check *check = find(checks, from, true);
    const char *failure = text_at(message, "failure");
    if (!check || check->state != CHECK_ASKED)
        return;
    if (failure[0] != '\0')
        conclude(check, failure);
    else
        probe(check, text_at(message, "mpi"));
}

void port_check_tick(struct port_checks *checks, uint64_t now_ms)
{
    for (unsigned i = 0; i < PORT_CHECKS_MAX; i++) {
        struct port_check *check = &checks->list[i];
        if (check->state == CHECK_FREE || now_ms < check->expires_ms)
            continue;
        struct error silence;
        error_set(&silence, "%s does not answer on its control port",
                  peers_name(checks->peers, check->peer));
        if (check->state == CHECK_PROBING)
            conclude_probe(check, ETIMEDOUT);
        else if (check->state == CHECK_ASKED)
            conclude(check, silence.text);
        else
            enter(check, CHECK_FREE, 0);
    }
}

void port_check_close(struct port_checks *checks)
{
    for (unsigned i = 0; i < PORT_CHECKS_MAX; i++)
        checks->list[i].probe = sd_event_source_disable_unref(checks->list[i].probe);
}
