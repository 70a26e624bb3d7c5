/* The host of this node's copy of the registry. */
#include "daemon/clients/replica.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "daemon/log.h"
#include "daemon/warnings.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#define CHANNEL "ringd.registry"
#define SEALED_CHANNEL "ringd.registry.sealed"
#define NO_QUORUM "this node is not in a working ring; see \"ringctl status\""

enum {
    LEASE_TIMEOUTS = 5,
    CHECK_MS = 10000,
    GATHER_MS = 40,
    ENVELOPES_PROTOCOL = 4,
};

struct owner_key {
    char text[24];
};

static struct owner_key owner_key(uint64_t client)
{
    struct owner_key key;
    snprintf(key.text, sizeof key.text, "%" PRIu64, client);
    return key;
}

json_t *replica_owner(struct replica *replica, const struct local_client *client)
{
    struct owner_key key = owner_key(client->id);
    if (!json_object_get(replica->owners, key.text))
        json_object_set_new(replica->owners, key.text, json_pack("{s:{}}", "barriers"));
    return json_object_get(replica->owners, key.text);
}

static bool post(struct replica *replica, int to, json_t *message)
{
    size_t size;
    char *bytes = registry_encode(message, &size);
    struct bytes sealed = { 0 };
    if (replica->screen && replica->membership->saved.view->protocol >= ENVELOPES_PROTOCOL)
        envelopes_seal(&replica->envelopes, bytes, size, &sealed);
    bool taken = sealed.size > 0 ? own_client_post(replica->own_client, to, SEALED_CHANNEL,
                                                   sealed.data, sealed.size)
                                 : own_client_post(replica->own_client, to, CHANNEL, bytes, size);
    bytes_clear(&sealed);
    free(bytes);
    return taken;
}

static void fail_for_now(struct local_client *client, const char *words)
{
    local_reply(client, json_pack("{s:s, s:b}", "error", words, "passing", true));
}

bool replica_admits(struct replica *replica, struct local_client *client, int version,
                    local_handler *serve)
{
    const struct registry *registry = &replica->registry;
    if (!membership_quorate(replica->membership))
        fail_for_now(client, NO_QUORUM);
    else if (version > 1 && replica->membership->saved.view->protocol < REGISTRY_PROTOCOL)
        local_fail(client, "some member has a release without values, locks and barriers; finish "
                           "the upgrade on every node");
    else if (registry->transfer.stuck)
        fail_for_now(client, "the newest copy of the registry may be on an absent node; start or "
                             "evict those that \"ringctl status\" lists");
    else if (!registry_is_current(registry))
        local_defer(client, serve, replica);
    else
        return true;
    return false;
}

static void fail_in_flight(struct local_client *client)
{
    enum request_op op = client->request.op;
    bool changes = op == REQUEST_KV_COMMIT || op == REQUEST_REGISTRY_PUT ||
                   op == REQUEST_REGISTRY_DELETE || op == REQUEST_REGISTRY_COUNT ||
                   op == REQUEST_UNLOCK || op == REQUEST_BARRIER || op == REQUEST_UNBARRIER;
    if (changes)
        local_reply(client, json_pack("{s:s, s:b, s:b}", "error",
                                      "this node lost the ring with the change under way, so it "
                                      "may or may not have been made",
                                      "unknown", true, "passing", true));
    else
        fail_for_now(client, NO_QUORUM);
}

bool replica_still_serves(struct replica *replica, struct local_client *client)
{
    bool serves = membership_quorate(replica->membership) && replica->registry.synced;
    if (!serves)
        fail_in_flight(client);
    return serves;
}

/* `note` is the operation's version. */
static void await_operation(void *context, struct local_client *client)
{
    struct replica *replica = context;
    if (client->note > 1)
        replica_still_serves(replica, client);
    else if (!membership_quorate(replica->membership))
        fail_in_flight(client);
}

void replica_submit(struct replica *replica, struct local_client *client, int version,
                    json_t *operation, replica_answerer *answerer)
{
    json_object_update_new(must(operation), json_pack("{s:i, s:I, s:I}", "version", version,
                                                      "client", (json_int_t)client->id, "request",
                                                      (json_int_t)++client->submitted));
    replica->answerers[client->request.op] = answerer;
    client->note = (uint64_t)version;
    if (post(replica, RING_ALL, operation))
        local_defer(client, await_operation, replica);
    else
        fail_for_now(client, "this node takes no messages now; see \"ringctl status\"");
    json_decref(operation);
}

/* `note` is the revision. */
static void await_confirmation(void *context, struct local_client *client)
{
    struct replica *replica = context;
    if (replica->registry.synced && replica->registry.confirmed >= client->note)
        local_reply(client, json_incref(client->draft));
    else if (replica_still_serves(replica, client))
        replica_refuses_writes(replica, client);
}

void replica_reply_confirmed(struct replica *replica, struct local_client *client, json_t *answer)
{
    client->draft = must(answer);
    client->note = replica->registry.table.user_revision;
    local_defer(client, await_confirmation, replica);
}

bool replica_refuses_writes(struct replica *replica, struct local_client *client)
{
    bool refuses = !tally_quorum_can_save(replica->registry.said, replica->registry.view);
    if (!refuses)
        return false;
    json_t *answer = must(json_pack("{s:s}", "error",
                                    "too many members have a full or failing disk; free some space "
                                    "on those that \"ringctl status\" names"));
    if (client->draft && client->request.op == REQUEST_KV_COMMIT)
        json_object_set_new(answer, "unknown", json_true());
    local_reply(client, answer);
    return true;
}

void replica_wake_by(struct replica *replica, uint64_t deadline_ms)
{
    uint64_t set_us;
    sd_event_source_get_time(replica->alarm, &set_us);
    if (sd_event_source_get_enabled(replica->alarm, NULL) == 0 || set_us > deadline_ms * 1000) {
        sd_event_source_set_time(replica->alarm, deadline_ms * 1000);
        sd_event_source_set_enabled(replica->alarm, SD_EVENT_ONESHOT);
    }
}

/* Any event will do. */
static int on_alarm(sd_event_source *source, uint64_t due_us, void *context)
{
    (void)source;
    (void)due_us;
    (void)context;
    return 0;
}

static void note_passed(struct replica *replica, const char *barrier, const json_t *queue)
{
    size_t i;
    const json_t *place;
    json_array_foreach (queue, i, place) {
        uint64_t client = unsigned_at(place, "client");
        const json_t *owner = json_object_get(replica->owners, owner_key(client).text);
        if (owner_has(registry_owner(&replica->registry, client), place))
            json_object_set_new(json_object_get(owner, "barriers"), barrier, json_true());
    }
}

static void on_applied(void *context, int32_t from, const json_t *operation,
                       const struct registry_result *result)
{
    struct replica *replica = context;
    bool ours = from == replica->membership->self.rank;
    uint64_t id = unsigned_at(operation, "client");
    const char *key = text_at(operation, "key");
    json_t *barriers =
        json_object_get(json_object_get(replica->owners, owner_key(id).text), "barriers");
    if (ours && strcmp(text_at(operation, "op"), "barrier") == 0 &&
        result->outcome == REGISTRY_DONE && !json_is_true(json_object_get(barriers, key)))
        json_object_set_new(barriers, key, json_false());
    note_passed(replica, key, result->passed);
    if (!ours)
        return;
    if (strcmp(text_at(operation, "op"), "release") == 0)
        json_object_del(replica->owners, owner_key(id).text);

    struct local_client *client = local_find(replica->local, id);
    if (client && client->retry == await_operation &&
        client->submitted == unsigned_at(operation, "request"))
        replica->answerers[client->request.op](replica, client, result);
}

static void on_changed(void *context, const char *key)
{
    const struct replica *replica = context;
    if (replica->changed)
        replica->changed(replica->context, key);
}

static void on_notice(void *context, enum registry_notice notice)
{
    struct replica *replica = context;
    const char *key;
    json_t *owner;
    if (notice == REGISTRY_OWNERS_LOST) {
        json_object_foreach (replica->owners, key, owner)
            json_object_clear(json_object_get(owner, "barriers"));
    } else if (notice == REGISTRY_DIFFERED) {
        replica->differed = true;
        log_say(LOG_ERR,
                "this node's copy of the registry differs from a quorum's, and is being replaced");
    } else {
        log_say(LOG_ERR, "the registry goes on from this node's copy, the newest that can be read; "
                         "a change that only a damaged or departed copy had is lost");
    }
}

static void on_send(void *context, int to, json_t *message)
{
    post(context, to, message);
}

static void on_write(void *context, struct bytes text, uint64_t offset)
{
    const struct replica *replica = context;
    replica->write(replica->context, text, offset);
}

void replica_post_own(struct replica *replica, json_t *operation)
{
    json_object_set_new(must(operation), "version", json_integer(1));
    if (membership_quorate(replica->membership) && registry_is_current(&replica->registry))
        post(replica, RING_ALL, operation);
    json_decref(operation);
}

static void release(struct replica *replica, uint64_t client)
{
    replica_post_own(replica,
                     json_pack("{s:s, s:I}", "op", "release", "client", (json_int_t)client));
}

json_t *replica_find_own(const struct replica *replica, const char *key)
{
    const json_t *entry = operations_find_own(&replica->registry.table, key);
    return entry ? json_loads(text_at(entry, "value"), JSON_DECODE_ANY, NULL) : NULL;
}

bool replica_has_saved(const struct replica *replica, uint64_t revision)
{
    const struct registry *registry = &replica->registry;
    return registry->view->protocol < REGISTRY_PROTOCOL ||
           (registry->synced && (registry->confirmed >= revision ||
                                 !tally_quorum_can_save(registry->said, registry->view)));
}

void replica_client_gone(struct replica *replica, const struct local_client *client)
{
    json_t *owner = json_object_get(replica->owners, owner_key(client->id).text);
    if (!owner)
        return;
    json_object_set_new(owner, "gone", json_true());
    release(replica, client->id);
}

void replica_tick(struct replica *replica, bool cannot_save)
{
    registry_tick(&replica->registry, clock_now_ms(), cannot_save);
    replica->differed &= !replica->registry.synced;
    /* A stalled ring may have dropped a release. */
    const char *key;
    json_t *owner;
    json_object_foreach (replica->owners, key, owner) {
        if (json_is_true(json_object_get(owner, "gone")))
            release(replica, strtoull(key, NULL, 10));
    }
}

static bool is_write_awaited(const struct registry *registry)
{
    return !registry->synced || registry->confirmed < registry->table.user_revision ||
           registry->own.saved < registry->asked ||
           position_before(registry->journal.kept, registry->view->floor);
}

/* Changes that nobody waits for gather for a moment, since more usually follow. */
void replica_flush(struct replica *replica)
{
    const struct registry *registry = &replica->registry;
    if (registry->table.revision != replica->flushed_revision && !is_write_awaited(registry)) {
        if (replica->flush_ms == 0)
            replica->flush_ms = clock_deadline_ms(GATHER_MS);
        if (clock_left_ms(replica->flush_ms) > 0) {
            replica_wake_by(replica, replica->flush_ms);
            return;
        }
    }
    replica->flush_ms = 0;
    replica->flushed_revision = registry->table.revision;
    if (registry_flush(&replica->registry))
        replica_wake_by(replica, clock_now_ms());
}

void replica_written(struct replica *replica)
{
    registry_written(&replica->registry);
    membership_note_registry(replica->membership, journal_position(&replica->registry.journal));
}

static void deliver(struct replica *replica, const struct ring_event *event, const void *data,
                    size_t size)
{
    json_t *message = registry_decode(data, size);
    registry_deliver(&replica->registry, event->from, event->type == 'A', message);
    json_decref(message);
}

void replica_hear(struct replica *replica, const struct ring_event *event)
{
    const struct view *view = replica->membership->saved.view;
    if (event->kind == RING_EVENT_VIEW && view_position(view, replica->membership->self.id) >= 0)
        registry_view(&replica->registry, view);
    if (event->kind != RING_EVENT_MESSAGE)
        return;
    struct bytes opened = { 0 };
    if (strcmp(event->channel, CHANNEL) == 0)
        deliver(replica, event, event->data, event->size);
    else if (strcmp(event->channel, SEALED_CHANNEL) != 0)
        return;
    else if (envelopes_open(&replica->envelopes, event->data, event->size, &opened))
        deliver(replica, event, opened.data, opened.size);
    else
        log_sparingly(LOG_WARNING,
                      "missed a change to the registry that was sealed with an earlier "
                      "key; the next comparison of copies mends that");
    bytes_clear(&opened);
}

bool replica_holds_back(struct replica *replica, bool for_good)
{
    struct registry *registry = &replica->registry;
    return membership_quorate(replica->membership) &&
           (registry_is_needed(registry) || (for_good && !registry_hand_over(registry)));
}

void replica_warn(const struct replica *replica, json_t *warnings)
{
    const struct registry *registry = &replica->registry;
    if (registry->transfer.stuck && membership_quorate(replica->membership))
        warnings_add(warnings, WARNING_REGISTRY,
                     "the newest copy of the registry may be on an absent node, so no job can "
                     "start; start the absent nodes, or evict those that are gone for good");
    else if (registry->journal.damaged)
        warnings_add(
            warnings, WARNING_REGISTRY,
            "its copy of the registry, %s, is damaged; it is replaced from another member's",
            replica->path);
    else if (replica->differed)
        warnings_add(warnings, WARNING_REGISTRY,
                     "its copy of the registry differs from a quorum's; it is being replaced, but "
                     "test this machine's memory");
}

static int load(struct replica *replica, struct error *error)
{
    const struct membership *membership = replica->membership;
    struct stat status = { 0 };
    size_t size = 0;
    char *file = stat(replica->path, &status) == 0
                     ? file_read(replica->path, (size_t)status.st_size, &size, NULL)
                     : NULL;
    if (!file && errno != ENOENT)
        return error_set(
            error,
            "cannot read %s: %s; mend that, or delete it to have it replaced from another member",
            replica->path, strerror(errno));
    struct registry_hooks hooks = { replica, on_send, on_write, on_applied, on_changed, on_notice };
    struct registry_tuning tuning = { 128 * KIB, LEASE_TIMEOUTS * membership->timing.failure_ms,
                                      CHECK_MS };
    /* A file that should be there is missed as a damaged one is: it may have had the only copy. */
    const struct view *view = membership->saved.view;
    bool missed = !file && view && view->floor.view != 0;
    enum journal_finding finding = registry_open(&replica->registry, &hooks, tuning,
                                                 membership->self.id, missed ? "" : file, size);
    free(file);
    if (finding == JOURNAL_TOO_NEW)
        return error_set(error, "%s is from a newer ringd than this; install that one",
                         replica->path);
    if (finding == JOURNAL_DAMAGED) {
        char aside[PATH_MAX] = "";
        text_append(aside, sizeof aside, "%s.damaged", replica->path);
        if (!missed)
            unlink(aside);
        bool kept = link(replica->path, aside) == 0;
        log_say(LOG_ERR, "%s is %s, and will be replaced%s", replica->path,
                missed ? "missing" : "damaged", kept ? "; registry.damaged keeps it" : "");
    }
    return 0;
}

int replica_open(struct replica *replica, sd_event *loop, const char *state_dir,
                 struct error *error)
{
    text_append(replica->path, sizeof replica->path, "%s/registry", state_dir);
    replica->owners = must(json_object());
    sd_event_add_time(loop, &replica->alarm, CLOCK_MONOTONIC, 0, 1000, on_alarm, NULL);
    must(replica->alarm);
    if (load(replica, error) != 0)
        return -1;
    membership_note_registry(replica->membership, journal_position(&replica->registry.journal));
    return 0;
}

void replica_close(struct replica *replica)
{
    registry_close(&replica->registry);
    json_decref(replica->owners);
    sd_event_source_unref(replica->alarm);
}
