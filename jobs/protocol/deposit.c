/* Putting and getting deposits. */
#include "jobs/protocol/deposit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "jobs/protocol/depot.h"
#include "lib/base/alloc.h"
#include "lib/base/bounds.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    HOLDERS_MIN = 2,
};

int deposit_send(struct ring_client *client, const struct supply *supply,
                 const struct ring_member *const *nodes, size_t count, struct shipment *shipment,
                 struct error *error)
{
    const struct frame opening = { AGENT_DEPOSIT, .payload = supply->setup };
    *shipment = (struct shipment){
        .client = client,
        .opening = &opening,
        .copies = &supply->copies,
        .by_tunnels = supply->by_tunnels,
        .enough = MIN(count, (size_t)HOLDERS_MIN),
        .silence_ms = SHIPMENT_SILENCE_MS,
        .watcher = supply->watcher,
    };
    shipment_address(shipment, nodes, count);
    int result = shipment_run(shipment, error);
    shipment->opening = NULL;
    return result;
}

int deposit_put(struct ring_client *client, const struct ring_members *members, uint64_t job,
                const struct supply *supply, char id[DEPOSIT_ID_SIZE], struct error *error)
{
    if (supply->setup.size > AGENT_PAYLOAD_MAX)
        return error_set(error, "a command and its environment may have %d MiB; pass less",
                         AGENT_PAYLOAD_MAX / (int)MIB);
    struct bytes text = { 0 };
    depot_spell(&supply->setup, &supply->copies, &text);
    content_hash(&text, id);
    bytes_clear(&text);

    const struct ring_member *nodes[MEMBERS_MAX];
    size_t count = MIN(members->count, (size_t)MEMBERS_MAX);
    for (size_t i = 0; i < count; i++)
        nodes[i] = &members->members[i];
    struct shipment shipment;
    int holders = deposit_send(client, supply, nodes, count, &shipment, error);
    bool kept = holders > 0 && (size_t)holders >= shipment.enough;
    if (holders >= 0 && !kept) {
        error_set(error, "job %" PRIu64 " must be stored on %zu of the nodes, and is on %d", job,
                  shipment.enough, holders);
        for (size_t i = 0; i < count; i++) {
            if (!shipment.recipients[i].ready)
                error_append(error, "; %s", shipment.recipients[i].failure.text);
        }
    }
    shipment_clear(&shipment);
    return kept ? 0 : -1;
}

bool deposit_load(const char *state_dir, const char *id, struct supply *supply)
{
    char folder[PATH_MAX];
    depot_path(folder, state_dir, DEPOT_DEPOSITS, id);
    return content_is_hash(id) && depot_load(folder, &supply->setup, &supply->copies);
}

/* What another member has made of AGENT_FORWARD. */
struct forwarding {
    enum agent_frame answer; /* AGENT_BUSY until it has one */
    struct error *error;
    bool refused; /* by this node, as for want of room */
};

static void on_frame(void *context, const struct frame *frame)
{
    struct forwarding *forwarding = context;
    forwarding->answer = frame->type;
    if (frame->type != AGENT_STOPPING)
        return;
    json_t *order = frames_to_json(frame);
    error_set(forwarding->error, "%s", text_at(order, "error"));
    forwarding->refused = json_is_true(json_object_get(order, "refused"));
    json_decref(order);
}

static void on_closed(void *context)
{
    (void)context;
}

static void ask_to_forward(int tunnel, const struct frame *request, struct forwarding *forwarding)
{
    static const struct wire_events events = { on_frame, on_closed };
    sd_event *loop = NULL;
    sd_event_new(&loop);
    struct wire wire;
    wire_open(&wire, must(loop), tunnel, &events, forwarding);
    wire_send(&wire, request);
    wire_flush(&wire);
    while (forwarding->answer == AGENT_BUSY && wire_is_open(&wire) &&
           sd_event_run(loop, (uint64_t)SHIPMENT_SILENCE_MS * 1000) > 0)
        continue;
    wire_close(&wire);
    sd_event_unref(loop);
}

/* Each node begins with another, so that newcomers do not all ask the same. */
static int fetch(struct ring_client *client, const struct ring_members *members, const char *id,
                 struct error *error)
{
    const struct frame *request = FRAME(AGENT_FORWARD, 0, (uint64_t)members->rank, frames_text(id));
    size_t lacking = 1, first = arc4random_uniform((uint32_t)members->count);
    error_set(error, "no node that has the job's files is in reach; see \"ringctl status\"");
    for (size_t i = 0; i < members->count; i++) {
        int rank = members->members[(first + i) % members->count].rank;
        int tunnel = rank != members->rank ? supply_reach(client, rank, SHIPMENT_SERVER) : -1;
        struct forwarding forwarding = { AGENT_BUSY, .error = error };
        if (tunnel >= 0)
            ask_to_forward(tunnel, request, &forwarding);
        if (forwarding.answer == AGENT_READY || forwarding.refused)
            return forwarding.refused ? -1 : 0;
        lacking += forwarding.answer == AGENT_ABSENT;
    }
    if (lacking < members->count || ring_members_absent(members) > 0)
        return DEPOSIT_LATER;
    error_set(error, "no node has the job's files any more; submit it again");
    return DEPOSIT_GONE;
}

static int fetch_from_ring(struct ring_client *client, const char *id, struct error *error)
{
    struct ring_members *members;
    int result = DEPOSIT_LATER;
    if (ring_members_get(client, RING_REGISTRY_TIMEOUT_MS, &members) < 0)
        error_set(error, "%s", ring_error_text());
    else if (!members->quorate)
        error_set(error, "this node is not in a working ring; see \"ringctl status\"");
    else
        result = fetch(client, members, id, error);
    ring_members_destroy(members);
    return result;
}

/* One process fetches, and the others find it here when their turn comes. Each deposit has a byte
 * of one file for its lock. */
static int take_turn(const char *state_dir, const char *id)
{
    char path[PATH_MAX], digits[8] = "";
    depot_prepare(path, state_dir, DEPOT_DEPOSITS, ".lock");
    memcpy(digits, id, sizeof digits - 1);
    struct flock range = { .l_type = F_WRLCK, .l_start = strtol(digits, NULL, 16), .l_len = 1 };
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        fcntl(fd, F_OFD_SETLKW, &range);
    return fd;
}

int deposit_get(struct ring_client *client, const char *state_dir, const char *id,
                struct supply *supply, struct error *error)
{
    if (!content_is_hash(id))
        return error_set(error, "the job's record names no deposit; submit it again");
    if (deposit_load(state_dir, id, supply))
        return 0;
    int turn = take_turn(state_dir, id), result = 0;
    if (turn < 0)
        return error_set(error, "cannot store the job's files in %s: %s", state_dir,
                         strerror(errno));
    if (!deposit_load(state_dir, id, supply)) {
        result = fetch_from_ring(client, id, error);
        if (result == 0 && !deposit_load(state_dir, id, supply))
            result =
                error_set(error, "the job's files in %s are damaged; check its disk", state_dir);
    }
    close(turn);
    return result;
}
