/* Following one job's entries in the registry. */
#include "ctl/job/follower.h"

#include <unistd.h>

#include "ctl/ctl.h"
#include "jobs/protocol/frames.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/ring/registry.h"

static bool has_sockets(const struct follower *follower)
{
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s" AGENT_SOCKETS_SUFFIX, ring_socket_path(follower->client));
    return access(path, F_OK) == 0;
}

void follower_open(struct follower *follower, struct ring_client *client, json_t *record)
{
    *follower = (struct follower){
        .client = client,
        .job = record_number(record),
        .record = json_incref(record),
        .has_daemon = true,
    };
    follower->knows_sockets = has_sockets(follower);
}

void follower_close(struct follower *follower)
{
    json_decref(follower->record);
    json_decref(follower->entries);
}

static void take_entries(struct follower *follower)
{
    json_t *record = record_choose(follower->entries, follower->job);
    if (record_has_ended(follower->record))
        return;
    if (record == NULL) {
        follower->hopeless = "the ring has no record of it any more";
    } else {
        json_decref(follower->record);
        follower->record = json_incref(record);
    }
}

static void find_daemon(struct follower *follower)
{
    follower->has_daemon = ring_reconnect(follower->client) == 0;
    follower->connections += follower->has_daemon;
    if (!follower->has_daemon && follower->knows_sockets && !has_sockets(follower))
        follower->hopeless = "this node has left the ring; ask a member, with \"ringctl wait\"";
}

bool follower_wait(struct follower *follower, int timeout_ms)
{
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    for (bool first = true; follower->hopeless == NULL; first = false) {
        if (!follower->has_daemon)
            find_daemon(follower);
        int result = follower->has_daemon
                         ? ring_registry_follow(
                               follower->client, record_key(follower->job, RECORD_ALL, "").text,
                               &follower->entries, &follower->revision, clock_left_ms(deadline_ms))
                         : RING_ENODAEMON;
        if (result == 0)
            take_entries(follower);
        if (result == 0 || result == RING_ETIMEOUT || follower->hopeless != NULL)
            return result != RING_ETIMEOUT;
        follower->has_daemon = false;
        if (clock_left_ms(deadline_ms) == 0)
            break;
        if (!first)
            usleep(FOLLOWER_RETRY_MS * 1000);
    }
    return false;
}

int follower_await_end(struct follower *follower, int timeout_ms)
{
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    while (!record_has_ended(follower->record)) {
        if (follower->hopeless != NULL) {
            ctl_fail("cannot follow job %" PRIu64 ": %s", follower->job, follower->hopeless);
            return -1;
        }
        if (!follower_wait(follower, clock_left_ms(deadline_ms)))
            return RING_ETIMEOUT;
    }
    return 0;
}
