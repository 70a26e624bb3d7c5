/* The connections and threads through which a process hears from the ring. */
#include "lib/ringmpi/presence.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"
#include "lib/ringmpi/fail.h"

enum {
    RETRY_MS = 100,
    /* How long a guest outlives its job: time for the coordinator to report the first cause. */
    GUEST_GRACE_MS = 2000,
    /* With the ring, in a process that is in no job, and so would never be ended. */
    PATIENCE_MS = 60000,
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

static int patience_ms(void)
{
    return getenv(ROSTER_ENV_JOB) ? RING_FOREVER : PATIENCE_MS;
}

static void let_daemon_go(struct ring_client *client)
{
    ring_set_patience(client, 0);
    if (ring_request(client, REQUEST(REQUEST_HOLD, .release = true), RING_FOREVER, NULL) == 0)
        poll(&(struct pollfd){ .fd = ring_socket_fd(client) }, 1, -1);
}

static void *await_leave(void *argument)
{
    struct presence *presence = argument;
    struct ring_client *client = presence->departure.client;
    if (presence->stays)
        let_daemon_go(client);
    ring_set_patience(client, RING_FOREVER);
    json_t *answer;
    if (ring_request(client, REQUEST(REQUEST_AWAIT_LEAVE, .hold = true), RING_FOREVER, &answer) ==
        0)
        presence->node_departure = json_is_true(json_object_get(answer, "for_good"))
                                       ? DEPARTURE_FOR_GOOD
                                       : DEPARTURE_FOR_NOW;
    json_decref(answer);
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
    while (!presence->stopping && !result) {
        if (roster_first_lost(&roster) || roster_member_count(&roster) == 0)
            break;
        if (has_requests(&roster))
            presence->requests_wait = true;
        result = roster_await(client, &roster, RING_FOREVER);
    }
    roster_clear(&roster);
    if (presence->self.guest)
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

static int connect_patiently(const char *path, struct ring_client **client)
{
    int result;
    /* A job's own daemon may be restarting. */
    while ((result = ring_connect(path, client)) == RING_ENODAEMON && getenv(ROSTER_ENV_SITE))
        usleep(RETRY_MS * 1000);
    if (!result)
        ring_set_patience(*client, patience_ms());
    return presence_check(result);
}

int presence_connect(struct presence *presence)
{
    return connect_patiently(NULL, &presence->client);
}

static int connect_again(const struct presence *presence, struct ring_client **client)
{
    return connect_patiently(ring_socket_path(presence->client), client);
}

int presence_glance(struct presence *presence, struct roster *roster)
{
    ring_set_patience(presence->client, 1); /* enough to connect again */
    int result = roster_read(presence->client, roster);
    ring_set_patience(presence->client, patience_ms());
    return result;
}

void presence_stay(struct presence *presence)
{
    if (presence->node_departure == DEPARTURE_NONE)
        return;
    pthread_join(presence->departure.thread, NULL);
    presence->node_departure = DEPARTURE_NONE;
    presence->stays = true;
    start_listener(presence, &presence->departure, presence->departure.client, await_leave);
}

static int learn_node_name(struct presence *presence)
{
    json_t *status;
    int result = presence_check(
        ring_request(presence->client, REQUEST(REQUEST_STATUS), RING_REGISTRY_TIMEOUT_MS, &status));
    if (!result && !(presence->self.node = strdup(text_at(status, "name"))))
        result = fail(RINGMPI_ENOMEM, "out of memory");
    json_decref(status);
    return result;
}

static int hold_departure(struct presence *presence)
{
    struct ring_client *client;
    int result = connect_again(presence, &client);
    if (result)
        return result;
    result =
        presence_check(ring_request(client, REQUEST(REQUEST_HOLD), RING_REGISTRY_TIMEOUT_MS, NULL));
    if (!result)
        return start_listener(presence, &presence->departure, client, await_leave);
    ring_close(client);
    return result;
}

int presence_enter(struct presence *presence, uint64_t job, uint64_t group, int rank, bool guest)
{
    presence->job = job;
    presence->tether = -1;
    presence->self = (struct roster_process){
        .group = group,
        .rank = rank,
        .id = ROSTER_NO_ID,
        .pid = getpid(),
        .version = ROSTER_VERSION,
        .guest = guest,
    };
    int result = learn_node_name(presence);
    if (!result)
        result = hold_departure(presence);
    if (!result)
        result = presence_check(
            roster_tether(presence->client, job, &presence->self, &presence->tether));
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
    if (withdraw && presence->self.node)
        roster_withdraw(presence->client, presence->job, &presence->self);
    if (withdraw && presence->node_departure != DEPARTURE_NONE) {
        pthread_join(presence->departure.thread, NULL);
        ring_close(parting_hold);
        parting_hold = presence->departure.client;
    } else {
        stop_listener(&presence->departure);
    }
    if (presence->self.node && presence->tether >= 0)
        close(presence->tether);
    ring_close(presence->client);
    free((char *)presence->self.node);
}
