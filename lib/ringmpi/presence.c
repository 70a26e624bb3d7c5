/* The connections and threads through which a process hears from the ring. */
#include "lib/ringmpi/presence.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"
#include "lib/ringmpi/fail.h"

enum {
    RETRY_MS = 100,
    /* How long a guest outlives its job: time for the coordinator to report the first cause. */
    GUEST_GRACE_MS = 2000,
};

/* Open until the process exits, so that the daemon does not go while it finishes. */
static struct ring_client *volatile parting_hold;

int presence_check(int ring_result)
{
    if (ring_result >= 0)
        return 0;
    return fail(RINGMPI_ERING, "%s",
                ring_result == RING_ENOMEM ? ring_strerror(ring_result) : ring_error_text());
}

static void *await_leave(void *argument)
{
    struct presence *presence = argument;
    if (ring_request(presence->departure.client, REQUEST(REQUEST_AWAIT_LEAVE), RING_FOREVER,
                     NULL) == 0)
        presence->node_is_leaving = true;
    return NULL;
}

static void pause_unless_stopping(struct presence *presence, int duration_ms)
{
    uint64_t deadline_ms = clock_deadline_ms(duration_ms);
    while (!presence->stopping && clock_left_ms(deadline_ms) > 0)
        usleep(RETRY_MS * 1000);
}

/* MPI would spin for ever on the lost process, and nobody else knows to end this one. */
static void end_guest(struct presence *presence)
{
    static const int signals[] = { SIGTERM, SIGKILL };
    for (size_t i = 0; i < 2; i++) {
        pause_unless_stopping(presence, GUEST_GRACE_MS);
        if (!presence->stopping)
            kill(getpid(), signals[i]);
    }
}

static bool has_requests(const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->processes[i].dismissed)
            return true;
    }
    return roster_first_waiting(roster) != NULL;
}

static void *follow_roster(void *argument)
{
    struct presence *presence = argument;
    struct ring_client *client = presence->roster.client;
    struct roster roster = { .job = presence->job };
    int result = roster_read(client, &roster);
    while (!presence->stopping && result != RING_ECLOSED) {
        if (result) { /* the ring is between views */
            pause_unless_stopping(presence, RETRY_MS);
            result = roster_read(client, &roster);
            continue;
        }
        if (roster_first_lost(&roster) || roster_member_count(&roster) == 0)
            break;
        if (has_requests(&roster))
            presence->requests_wait = true;
        result = roster_await(client, &roster, RING_FOREVER);
    }
    roster_clear(&roster);
    if (presence->guest)
        end_guest(presence);
    return NULL;
}

/* Takes `client`. The program's signals are never delivered to the thread. */
static int start_listener(struct presence *presence, struct listener *listener,
                          struct ring_client *client, void *(*listen)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    listener->client = client;
    int error = pthread_create(&listener->thread, NULL, listen, presence);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        return 0;
    ring_close(client);
    listener->client = NULL;
    return fail(RINGMPI_ERING, "cannot start a thread to listen to the ring: %s", strerror(error));
}

static void stop_listener(struct listener *listener)
{
    if (!listener->client)
        return;
    ring_interrupt(listener->client);
    pthread_join(listener->thread, NULL);
    ring_close(listener->client);
    listener->client = NULL;
}

int presence_connect(struct presence *presence)
{
    return presence_check(ring_connect(NULL, &presence->client));
}

static int connect_again(const struct presence *presence, struct ring_client **client)
{
    return presence_check(ring_connect(ring_socket_path(presence->client), client));
}

static int learn_node_name(struct presence *presence)
{
    struct ring_members *members;
    int result =
        presence_check(ring_members_get(presence->client, RING_REGISTRY_TIMEOUT_MS, &members));
    if (result)
        return result;
    for (size_t i = 0; i < members->count; i++) {
        if (members->members[i].rank == members->rank)
            presence->self.node = strdup(members->members[i].name);
    }
    ring_members_destroy(members);
    return presence->self.node ? 0 : fail(RINGMPI_ERING, "this node is not in a working ring");
}

int presence_enter(struct presence *presence, uint64_t job, uint64_t group, int rank)
{
    presence->job = job;
    presence->self = (struct roster_process){
        .group = group,
        .rank = rank,
        .id = ROSTER_NO_ID,
        .pid = getpid(),
        .version = ROSTER_VERSION,
    };
    int result = learn_node_name(presence);
    if (!result)
        result = presence_check(
            ring_request(presence->client, REQUEST(REQUEST_HOLD), RING_REGISTRY_TIMEOUT_MS, NULL));
    struct ring_client *client;
    if (!result)
        result = connect_again(presence, &client);
    if (!result)
        result = start_listener(presence, &presence->departure, client, await_leave);
    if (!result)
        result = presence_check(roster_present(presence->client, job, &presence->self));
    return result;
}

int presence_follow_roster(struct presence *presence)
{
    if (!presence->client || presence->roster.client)
        return 0;
    struct ring_client *client;
    int result = connect_again(presence, &client);
    return result ? result : start_listener(presence, &presence->roster, client, follow_roster);
}

void presence_close(struct presence *presence, bool withdraw)
{
    presence->stopping = true;
    stop_listener(&presence->roster);
    stop_listener(&presence->departure);
    if (withdraw && presence->self.node)
        roster_withdraw(presence->client, presence->job, &presence->self);
    if (withdraw && presence->node_is_leaving) {
        ring_close(parting_hold);
        parting_hold = presence->client;
    } else {
        ring_close(presence->client);
    }
    free((char *)presence->self.node);
}
