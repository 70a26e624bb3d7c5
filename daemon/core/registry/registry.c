/* The registry as a replicated state machine. */
#include "daemon/core/registry/registry.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/ring/ring.h"

enum {
    WANT_AGAIN_MS = 10000, /* without a part; only a damaged or dropped message can cause that */
    HELD_MAX = 1000000,
    LEASE_MARGIN_MS = 1000,
};

char *registry_encode(json_t *message, size_t *size)
{
    const json_t *value = json_object_get(message, "value");
    json_t *rest = must(json_copy(message));
    json_object_del(rest, "value");
    char *bytes = must(json_dumps(rest, JSON_COMPACT));
    json_decref(rest);
    *size = strlen(bytes);
    if (!json_is_string(value))
        return bytes;
    bytes = must(realloc(bytes, *size + 1 + json_string_length(value)));
    bytes[(*size)++] = '\n';
    memcpy(bytes + *size, json_string_value(value), json_string_length(value));
    *size += json_string_length(value);
    return bytes;
}

json_t *registry_decode(const char *bytes, size_t size)
{
    const char *end = memchr(bytes, '\n', size);
    size_t line = end ? (size_t)(end - bytes) : size;
    json_t *message = json_loadb(bytes, line, 0, NULL);
    /* A value with a zero byte could not be parsed as part of a snapshot. */
    if (end && !memchr(end, '\0', size - line))
        json_object_set_new(message, "value", json_stringn(end + 1, size - line - 1));
    return message;
}

/* The registry's own messages mean nothing in any view but the one they were sent in. */
static void send_own(void *context, int to, json_t *message)
{
    struct registry *registry = context;
    json_object_set_new(must(message), "version", json_integer(2));
    json_object_set_new(message, "in_view", json_integer((json_int_t)registry->view->number));
    registry->hooks.send(registry->hooks.context, to, message);
    json_decref(message);
}

static void on_change(void *context, enum table_kind kind, const char *key, json_t *entry)
{
    struct registry *registry = context;
    if (registry->synced)
        journal_note(&registry->journal, kind, key, entry);
    if (kind == KIND_STORED || kind == KIND_LEASED)
        recent_add(&registry->recent, key, json_object_get(entry, "value"),
                   registry->table.revision + 1);
    if (kind == KIND_HISTORY || kind == KIND_OWNED)
        registry->hooks.changed(registry->hooks.context, key);
}

static void watch_table(struct registry *registry)
{
    registry->table.on_change = on_change;
    registry->table.context = registry;
}

static void apply(struct registry *registry, int32_t from, const json_t *operation)
{
    if (!registry->synced && number_at(operation, "version") != 1)
        return;
    struct registry_result result =
        operations_perform(&registry->table, registry->view, from, operation);
    registry->hooks.applied(registry->hooks.context, from, operation, &result);
    json_decref(result.passed);
}

/* Apply what was held back, but for what the table has already. */
static void catch_up(struct registry *registry, uint64_t cut)
{
    registry->current = true;
    size_t i;
    const json_t *item;
    json_array_foreach (registry->held, i, item) {
        if ((uint64_t)json_integer_value(json_array_get(item, 0)) > cut)
            apply(registry, (int32_t)json_integer_value(json_array_get(item, 1)),
                  json_array_get(item, 2));
    }
    json_array_clear(registry->held);
}

static void on_resume(void *context, bool whole)
{
    struct registry *registry = context;
    struct table *table = &registry->table;
    const struct view *view = registry->view;
    if (!whole)
        registry->hooks.notice(registry->hooks.context, REGISTRY_MAY_LACK);
    registry->synced = true;
    operations_follow_view(table, view);
    /* A holder can outlive its daemon by a lease. */
    uint64_t lease_ms = MAX(queue_longest_lease_ms(table), whole ? 0 : registry->tuning.lease_ms);
    if (lease_ms > 0)
        queue_distrust(table, view->number, lease_ms);
    /* This copy may be on no other disk, so nobody sees it until it is. */
    table->revision = table->user_revision = MAX(table->revision, view->floor.revision) + 1;
    table->changed = false;
    recent_clear(&registry->recent, table->user_revision);
    catch_up(registry, registry->current ? UINT64_MAX : 0);
}

static void on_adopt(void *context, struct table *table, struct bytes image, const json_t *last,
                     uint64_t cut)
{
    struct registry *registry = context;
    struct registry_position position = { registry->view->number, table->revision };
    if (image.size > 0) {
        table_close(&registry->table);
        registry->table = *table;
        watch_table(registry);
        journal_restart(&registry->journal, image, position);
        registry->hooks.changed(registry->hooks.context, NULL);
    } else {
        table_close(table);
        image_apply(&registry->table, last, &position);
    }
    registry->synced = true;
    registry->confirmed = MAX(registry->confirmed, unsigned_at(last, "confirmed"));
    recent_clear(&registry->recent, registry->table.user_revision);
    catch_up(registry, cut);
}

enum journal_finding registry_open(struct registry *registry, const struct registry_hooks *hooks,
                                   struct registry_tuning tuning, uint64_t node, const char *file,
                                   size_t size)
{
    *registry = (struct registry){
        .hooks = *hooks,
        .tuning = tuning,
        .journal = { .node = node,
                     .line_bytes = tuning.part_bytes,
                     .write = hooks->write,
                     .context = hooks->context },
        .transfer = { .hooks = { registry, send_own, on_resume, on_adopt },
                      .table = &registry->table,
                      .synced = &registry->synced,
                      .part_bytes = tuning.part_bytes },
        .held = must(json_array()),
    };
    table_open(&registry->table);
    enum journal_finding finding = journal_load(&registry->journal, &registry->table, file, size);
    registry->position = registry->journal.kept;
    watch_table(registry);
    return finding;
}

void registry_close(struct registry *registry)
{
    transfer_view(&registry->transfer, NULL, 0);
    legacy_close(&registry->legacy);
    journal_close(&registry->journal);
    recent_clear(&registry->recent, 0);
    table_close(&registry->table);
    view_release(registry->view);
    json_decref(registry->held);
    free(registry->said);
}

static void lose_sync(struct registry *registry)
{
    if (registry->view && registry->synced)
        registry->position =
            (struct registry_position){ registry->view->number, registry->table.revision };
    registry->synced = false;
    registry->confirmed = registry->lost_in_view = 0;
}

/* A table that is still changing cannot be known by its digest. */
static void want(struct registry *registry)
{
    registry->want_again_ms = 0;
    transfer_want(&registry->transfer, registry->position,
                  registry->current ? 0 : registry->table.digest);
}

static void follow_legacy_view(struct registry *registry)
{
    journal_restart(&registry->journal, (struct bytes){ 0 }, registry->position);
    json_t *parts = legacy_view(&registry->legacy, &registry->table, registry->view, registry->self,
                                registry->current),
           *part;
    size_t i;
    json_array_foreach (parts, i, part)
        registry->hooks.send(registry->hooks.context, RING_ALL, part);
    json_decref(parts);
}

void registry_view(struct registry *registry, const struct view *view)
{
    unsigned self = (unsigned)view_position(view, registry->journal.node);
    bool stays =
        registry->view && registry->view->nodes[registry->self].since == view->nodes[self].since;
    bool legacy = view->protocol < REGISTRY_PROTOCOL;
    if (!stays || legacy)
        lose_sync(registry);
    /* Level 2 cannot tell who has the table, so on falling to it, all take the eldest's. */
    registry->current &= stays && (!legacy || registry->view->protocol < REGISTRY_PROTOCOL);

    struct view *copy = view_copy(view, 0);
    transfer_view(&registry->transfer, copy, self);
    view_release(registry->view);
    registry->view = copy;
    registry->self = self;
    registry->index = registry->check_index = registry->handed = registry->asked = 0;
    json_array_clear(registry->held);
    free(registry->said);
    registry->said = must(calloc(view->member_count, sizeof *registry->said));
    registry->own = (struct member_say){ 0 };

    if (!stays)
        registry->hooks.notice(registry->hooks.context, REGISTRY_OWNERS_LOST);
    if (registry->current || legacy)
        operations_follow_view(&registry->table, view);
    if (legacy)
        follow_legacy_view(registry);
    else if (!registry->synced)
        want(registry);
}

static uint64_t whole_digest(const struct table *table)
{
    return table_checksum((uint64_t[]){ table->digest, table->revision }, 2 * sizeof(uint64_t)) | 1;
}

static void hear_check(struct registry *registry)
{
    for (unsigned i = 0; i < registry->view->member_count; i++)
        registry->said[i].digest = 0;
    registry->check_index = registry->index;
    registry->checked_revision = registry->table.revision;
    registry->own.digest = registry->synced ? whole_digest(&registry->table) : 0;
    if (registry->synced)
        send_own(registry, RING_ALL,
                 json_pack("{s:s, s:I, s:I}", "op", "digest", "check", (json_int_t)registry->index,
                           "digest", (json_int_t)registry->own.digest));
}

static void hear_digest(struct registry *registry, unsigned from, const json_t *message)
{
    uint64_t digest = unsigned_at(message, "digest");
    if (unsigned_at(message, "check") != registry->check_index || digest == 0)
        return;
    registry->said[from].digest = digest;
    if (registry->own.digest == 0 || digest == registry->own.digest ||
        !tally_quorum_has(registry->said, registry->view, digest))
        return;
    registry->hooks.notice(registry->hooks.context, REGISTRY_DIFFERED);
    uint64_t confirmed = registry->confirmed;
    lose_sync(registry);
    registry->confirmed = confirmed;
    registry->current = false;
    registry->own.digest = 0;
    registry->position = (struct registry_position){ 0 };
    want(registry);
}

static void hear_own(struct registry *registry, unsigned from, const json_t *message)
{
    const char *op = text_at(message, "op");
    if (strcmp(op, "saved") == 0) {
        registry->said[from].saved = unsigned_at(message, "revision");
        registry->said[from].cannot_save = json_is_true(json_object_get(message, "cannot_save"));
        registry->confirmed = tally_confirmed(registry->said, registry->view, registry->confirmed);
    } else if (strcmp(op, "keep") == 0) {
        registry->said[from].leaves = true;
        registry->asked = MAX(registry->asked, unsigned_at(message, "revision"));
    } else if (strcmp(op, "check") == 0) {
        hear_check(registry);
    } else if (strcmp(op, "digest") == 0) {
        hear_digest(registry, from, message);
    } else {
        transfer_hear(&registry->transfer, from, message, registry->index, registry->confirmed);
    }
}

static void hear_operation(struct registry *registry, int32_t from, json_t *operation)
{
    if (!registry_is_current(registry))
        json_array_append_new(
            registry->held,
            must(json_pack("[I, i, O]", (json_int_t)registry->index, from, operation)));
    if (registry->current)
        apply(registry, from, operation);
    if (json_array_size(registry->held) > HELD_MAX &&
        registry->view->protocol >= REGISTRY_PROTOCOL) {
        json_array_clear(registry->held);
        registry->transfer.cut = registry->index;
        want(registry);
    }
}

void registry_deliver(struct registry *registry, int32_t from, bool broadcast, json_t *message)
{
    const struct view *view = registry->view;
    const struct node_record *sender = view ? view_find_rank(view, from) : NULL;
    if (!sender || sender->standing != STANDING_MEMBER)
        return;
    json_int_t version = number_at(message, "version");
    bool legacy = view->protocol < REGISTRY_PROTOCOL;
    registry->index += broadcast;
    if (json_object_get(message, "in_view")) {
        if (!legacy && unsigned_at(message, "in_view") == view->number)
            hear_own(registry, (unsigned)(sender - view->nodes), message);
    } else if (strcmp(text_at(message, "op"), "snapshot") == 0) {
        if (legacy && legacy_hear(&registry->legacy, &registry->table, view, from, message,
                                  registry->current))
            catch_up(registry, 0);
    } else if (broadcast && (version == 1 || version == 2)) {
        hear_operation(registry, from, message);
    }
    transfer_finish(&registry->transfer, registry->index);
}

static void announce_disk(struct registry *registry)
{
    struct registry_position kept = registry->journal.kept;
    struct member_say *own = &registry->own;
    uint64_t saved = kept.view == registry->view->number ? kept.revision : 0;
    bool awaited =
        saved > own->saved &&
        (own->saved < registry->asked ||
         (registry->confirmed < saved && registry->confirmed < registry->table.user_revision));
    if (registry->handed != 0 || (!awaited && own->cannot_save == registry->cannot_save))
        return;
    own->saved = saved;
    own->cannot_save = registry->cannot_save;
    send_own(registry, RING_ALL,
             json_pack("{s:s, s:I, s:b}", "op", "saved", "revision", (json_int_t)saved,
                       "cannot_save", registry->cannot_save));
}

bool registry_flush(struct registry *registry)
{
    if (!registry->synced)
        return false;
    struct registry_position now = { registry->view->number, registry->table.revision };
    struct registry_position needed = registry->view->floor;
    if (registry->confirmed < registry->table.user_revision)
        needed = (struct registry_position){ now.view, registry->table.user_revision };
    if (registry->own.saved < registry->asked)
        needed = now;
    announce_disk(registry);
    return journal_flush(&registry->journal, &registry->table, now.view,
                         position_before(now, needed) ? now : needed);
}

void registry_written(struct registry *registry)
{
    journal_written(&registry->journal);
}

bool registry_is_needed(const struct registry *registry)
{
    if (!registry->view || registry->view->protocol < REGISTRY_PROTOCOL)
        return false;
    if (!registry->synced)
        return !registry->transfer.stuck;
    for (unsigned i = 0; i < registry->view->member_count; i++) {
        const struct member_copy *member = &registry->transfer.members[i];
        bool unheard =
            registry->view->nodes[i].since == registry->view->number && !member->has_asked;
        if (member->wants || unheard)
            return true;
    }
    return false;
}

bool registry_hand_over(struct registry *registry)
{
    if (!registry->synced)
        return !registry_is_needed(registry);
    if (registry->handed == 0) {
        registry->handed = registry->table.revision;
        send_own(registry, RING_ALL,
                 json_pack("{s:s, s:I}", "op", "keep", "revision", (json_int_t)registry->handed));
    }
    return registry->said[registry->self].leaves &&
           tally_stayers_keep(registry->said, registry->view, registry->handed);
}

/* A holder's last renewal came before the view that lost it, so its lease is over by then. */
static void wait_out_leases(struct registry *registry, bool leads)
{
    if (registry->lost_in_view != 0 && registry->now_ms >= registry->expire_ms && leads) {
        json_t *expire = must(json_pack("{s:i, s:s, s:I}", "version", 2, "op", "expire", "view",
                                        (json_int_t)registry->lost_in_view));
        registry->hooks.send(registry->hooks.context, RING_ALL, expire);
        json_decref(expire);
        registry->lost_in_view = 0;
    }
    uint64_t lease_ms;
    uint64_t latest = queue_latest_loss(&registry->table, &lease_ms);
    if (latest == 0 || registry->lost_in_view == 0) {
        registry->lost_in_view = latest;
        registry->expire_ms = registry->now_ms + lease_ms + LEASE_MARGIN_MS;
    }
}

void registry_tick(struct registry *registry, uint64_t now_ms, bool cannot_save)
{
    registry->now_ms = now_ms;
    registry->cannot_save = cannot_save;
    if (!registry->view || registry->view->protocol < REGISTRY_PROTOCOL)
        return;
    if (!registry->synced) {
        if (registry->want_again_ms == 0 || registry->parts_seen != registry->transfer.parts ||
            registry->transfer.stuck)
            registry->want_again_ms = now_ms + WANT_AGAIN_MS;
        registry->parts_seen = registry->transfer.parts;
        if (now_ms >= registry->want_again_ms)
            want(registry);
        return;
    }
    bool leads = transfer_donor(&registry->transfer) == (int)registry->self;
    wait_out_leases(registry, leads);
    if (leads && registry->view->member_count > 1 &&
        registry->table.revision != registry->checked_revision &&
        now_ms >= registry->next_check_ms) {
        registry->next_check_ms = now_ms + registry->tuning.check_ms;
        send_own(registry, RING_ALL, json_pack("{s:s}", "op", "check"));
    }
}
