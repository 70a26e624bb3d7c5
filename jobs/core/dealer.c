/* The dealer. */
#include "jobs/core/dealer.h"

#include "jobs/core/order.h"
#include "jobs/core/plan.h"
#include "jobs/core/queue.h"
#include "jobs/core/sweep.h"
#include "lib/base/util.h"

enum {
    AGAIN_MS = 2000,       /* after which its lease is written again, in case that was dropped */
    TICK_MS = 250,         /* while a node is waited for */
    ELAPSED_MAX_MS = 1000, /* a longer gap is a stall of the ring */
};

struct round {
    struct dealer *dealer;
    const struct warden_ring *ring;
    uint64_t elapsed_ms;
    struct capacity capacity;
    json_t *absent;  /* the dealer's next */
    json_t *edited;  /* by key: records */
    json_t *reports; /* the keys of those that have served */
};

void dealer_clear(struct dealer *dealer)
{
    json_decref(dealer->records);
    json_decref(dealer->own);
    json_decref(dealer->changed);
    json_decref(dealer->absent);
    *dealer = (struct dealer){ .host = dealer->host };
}

void dealer_note_change(struct dealer *dealer, const char *key)
{
    uint64_t job = record_job_of_key(key);
    if (job != 0 && strchr(key + strlen("job/"), '/') == NULL)
        json_object_set_new(dealer->changed, key, json_true());
    if (dealer->records != NULL || strcmp(key, RECORD_DEALER) == 0)
        dealer->due_ms = 0;
}

/* What it has written may have been dropped, or may still be on its way. */
void dealer_note_view(struct dealer *dealer)
{
    json_decref(dealer->records);
    dealer->records = NULL;
    dealer->due_ms = dealer->sent_ms = dealer->stepped_ms = 0;
}

static json_t *find(const struct dealer *dealer, const char *key)
{
    return dealer->host.find(dealer->host.context, key);
}

/* Returns whether the queue has a job. */
static bool read_records(struct dealer *dealer)
{
    if (dealer->records == NULL) {
        json_decref(dealer->own);
        json_decref(dealer->changed);
        dealer->records = must(json_object());
        dealer->own = must(json_object());
        dealer->changed = must(json_object());
        dealer->host.list(dealer->host.context);
    }
    const char *key;
    json_t *record;
    json_object_foreach (dealer->changed, key, record) {
        json_t *now = find(dealer, key);
        if (record_has_ended(now) || record_sites(now) == NULL)
            json_object_del(dealer->records, key);
        else
            json_object_set(dealer->records, key, now);
        if (record_is_queued(now) || (record_is_running(now) && record_is_sweep(now)))
            json_object_set_new(dealer->own, key, json_true());
        else
            json_object_del(dealer->own, key);
        json_decref(now);
    }
    json_object_clear(dealer->changed);
    return json_object_size(dealer->own) > 0;
}

static void edit(const struct round *round, json_t *record)
{
    json_object_set(round->edited, record_key(record_number(record), "", "").text, record);
}

/* Takes the reference to an order. */
static void end(const struct round *round, json_t *record, json_t *order)
{
    const struct dealer_host *host = &round->dealer->host;
    record_end(record, order, host->date(host->context));
    json_decref(order);
    edit(round, record);
}

/* If it may not start again, it is given up only if the user has said when. */
static bool waits_for_ever(const json_t *plan, const json_t *batch)
{
    return number_at(batch, "attempt") > number_at(plan, "restarts") &&
           json_object_get(plan, "node_grace_given") == NULL;
}

/* Returns {"since", "ms"}, borrowed. */
static const json_t *time_absence(const struct round *round, const char *node)
{
    const struct dealer *dealer = round->dealer;
    json_t *before = json_object_get(dealer->absent, node);
    if (json_object_get(round->absent, node) == NULL)
        json_object_set_new(
            round->absent, node,
            before != NULL
                ? json_pack("{sO sI}", "since", json_object_get(before, "since"), "ms",
                            number_at(before, "ms") + (json_int_t)round->elapsed_ms)
                : json_pack("{so si}", "since", dealer->host.date(dealer->host.context), "ms", 0));
    return json_object_get(round->absent, node);
}

/* Returns why the batch of a node that is out is to be given up now; or NULL, having listed it. */
static const char *await_node(const struct round *round, const json_t *plan, const json_t *batch,
                              json_t *waiting)
{
    const char *node = text_at(batch, "node");
    uint64_t grace_ms = unsigned_at(plan, "node_grace_ms");
    if (warden_ring_find(round->ring, number_at(batch, "rank")) == round->ring->known)
        return "it has left the ring, or was evicted";
    if (json_object_get(plan, "stopped") != NULL)
        return "it was out of the ring when the job was ended";
    const json_t *absence = time_absence(round, node);
    if (!waits_for_ever(plan, batch) && unsigned_at(absence, "ms") >= grace_ms)
        return "it was out of the ring for the job's --node-grace";
    json_object_set_new(
        waiting, node,
        json_pack("{ss sO so}", "node", node, "since", json_object_get(absence, "since"), "grace_s",
                  waits_for_ever(plan, batch) ? json_null()
                                              : json_integer((json_int_t)(grace_ms + 999) / 1000)));
    return NULL;
}

static void tend_batch(const struct round *round, json_t *record, json_t *batch, json_t *waiting)
{
    struct record_key key = record_report_key(record_number(record), unsigned_at(batch, "batch"));
    json_t *report = find(round->dealer, key.text);
    size_t count = json_array_size(record_sites(record));
    if (report != NULL && sweep_hear(record, batch, report))
        edit(round, record);
    bool stays = json_array_size(record_sites(record)) == count;
    const char *loss =
        stays && warden_ring_find(round->ring, number_at(batch, "rank")) >= round->ring->count
            ? await_node(round, record_plan(record), batch, waiting)
            : NULL;
    if (loss != NULL) {
        sweep_lose(record, batch, loss);
        edit(round, record);
    }
    if (report != NULL && (!stays || loss != NULL))
        json_array_append_new(round->reports, json_string(key.text));
    json_decref(report);
}

static void tend_batches(const struct round *round, json_t *record)
{
    json_t *by_node = must(json_object()), *waiting = must(json_array()), *item;
    for (size_t i = json_array_size(record_sites(record)); i-- > 0;)
        tend_batch(round, record, json_array_get(record_sites(record), i), by_node);
    const char *node;
    json_object_foreach (by_node, node, item)
        json_array_append(waiting, item);
    if (json_array_size(waiting) == 0) {
        if (json_object_del(record, "waiting") == 0)
            edit(round, record);
    } else if (!json_equal(waiting, json_object_get(record, "waiting"))) {
        json_object_set(record, "waiting", waiting);
        edit(round, record);
    }
    json_decref(waiting);
    json_decref(by_node);
}

/* A new order by which a job is to end, or NULL. */
static json_t *find_order(const struct round *round, const json_t *record)
{
    uint64_t after = unsigned_at(json_object_get(record, "needs"), "after");
    json_t *order = find(round->dealer, record_key(record_number(record), RECORD_KILL, "").text);
    json_t *first = order == NULL && after != 0 && record_is_queued(record)
                        ? find(round->dealer, record_key(after, "", "").text)
                        : NULL;
    if (first != NULL && record_has_ended(first) && order_outcome(first) != OUTCOME_DONE) {
        struct error reason;
        error_set(&reason, "it never started, since it was to follow job %" PRIu64 " (%s)", after,
                  text_at(first, "state"));
        order = order_to_end(OUTCOME_FAILED, JOBS_STATUS_FAILED, reason.text, 0, 0);
    }
    json_decref(first);
    return order;
}

static void tend(const struct round *round, json_t *record)
{
    bool sweep = record_is_sweep(record);
    if (!sweep && !record_is_queued(record))
        return;
    json_t *order = find_order(round, record);
    if (order != NULL && json_object_get(record_plan(record), "stopped") == NULL) {
        json_object_set_new(record_plan(record), "stopped", json_true());
        edit(round, record);
    }
    if (sweep)
        tend_batches(round, record);
    if (sweep ? sweep_is_over(record) : order != NULL)
        end(round, record, order != NULL ? json_incref(order) : sweep_verdict(record));
    json_decref(order);
}

static void start(void *context, json_t *record)
{
    struct round *round = context;
    const struct dealer_host *host = &round->dealer->host;
    const struct needs needs = needs_of(record);
    if (record_is_queued(record))
        json_object_update_new(
            record, json_pack("{ss so}", "state", "running", "started", host->date(host->context)));
    json_t *sites = must(json_array());
    for (size_t i = 0; i < round->capacity.count; i++) {
        if (round->capacity.nodes[i].count > 0)
            json_array_append_new(sites, capacity_take(&round->capacity.nodes[i], &needs));
    }
    if (record_is_sweep(record))
        sweep_deal(record, json_incref(json_array_get(sites, 0)),
                   capacity_sum(&round->capacity, &needs, ROOM_OFFERED).slots / needs.each.slots);
    else
        plan_grant(record, sites);
    json_decref(sites);
    edit(round, record);
}

static void write_lease(struct dealer *dealer, json_t *lease, uint64_t now_ms)
{
    dealer->round = MAX(dealer->round, unsigned_at(lease, "round")) + 1;
    json_object_set_new(lease, "round", json_integer((json_int_t)dealer->round));
    dealer->host.put(dealer->host.context, RECORD_DEALER, lease, KEEPING_OWNED, RECORD_DEALER);
    dealer->sent_ms = now_ms;
}

/* What frees a slot must come before what takes it, since a power cut may keep only the first. So a
 * round writes what it has heard, and then what it has dealt. Returns whether there was anything.
 */
static bool write_edits(const struct round *round)
{
    const struct dealer_host *host = &round->dealer->host;
    const char *key;
    json_t *item;
    bool any = json_object_size(round->edited) > 0;
    json_object_foreach (round->edited, key, item) {
        host->put(host->context, key, item, record_has_ended(item) ? KEEPING_LAST : KEEPING_PINNED,
                  RECORD_DEALER);
        dealer_note_change(round->dealer, key);
    }
    json_object_clear(round->edited);
    size_t i;
    json_array_foreach (round->reports, i, item)
        host->remove(host->context, json_string_value(item));
    json_array_clear(round->reports);
    return any;
}

/* Returns whether it has written anything. Brings the lease up to date. */
static bool deal(struct round *round, json_t *lease)
{
    struct dealer *dealer = round->dealer;
    const struct record_source source = { 0, dealer->host.find, dealer->host.context };
    json_t *records = must(json_array()), *record;
    const char *key;
    capacity_open(&round->capacity, round->ring->nodes, round->ring->count, &source);
    json_object_foreach (dealer->records, key, record) {
        tend(round, record);
        capacity_add_job(&round->capacity, record);
        json_array_append(records, record);
    }
    bool wrote = write_edits(round);
    json_object_update_missing_new(lease, json_pack("{s{}}", "turns"));
    queue_deal(&(struct queue){ &round->capacity, source, json_object_get(lease, "turns"), round,
                                start, NULL },
               records);
    wrote |= write_edits(round);

    json_int_t waiting = 0;
    json_object_foreach (dealer->records, key, record)
        waiting += record_is_queued(record);
    json_object_set_new(lease, "waiting", json_integer(waiting));
    capacity_close(&round->capacity);
    json_decref(records);
    return wrote;
}

static void play_round(struct dealer *dealer, uint64_t now_ms, const struct warden_ring *ring,
                       const json_t *lease)
{
    struct round round = {
        .dealer = dealer,
        .ring = ring,
        .elapsed_ms = dealer->stepped_ms != 0
                          ? MIN(now_ms - dealer->stepped_ms, (uint64_t)ELAPSED_MAX_MS)
                          : 0,
        .absent = must(json_object()),
        .edited = must(json_object()),
        .reports = must(json_array()),
    };
    json_t *next = must(json_deep_copy(lease));
    if (deal(&round, next) || !json_equal(next, lease))
        write_lease(dealer, next, now_ms);
    json_decref(dealer->absent);
    dealer->absent = round.absent;
    dealer->stepped_ms = now_ms;
    json_decref(next);
    json_decref(round.edited);
    json_decref(round.reports);
}

/* Returns when to look again. */
static uint64_t act(struct dealer *dealer, uint64_t now_ms, const struct warden_ring *ring,
                    json_t *lease)
{
    bool again = dealer->sent_ms == 0 || now_ms >= dealer->sent_ms + AGAIN_MS;
    if (lease == NULL) {
        if (!read_records(dealer))
            return UINT64_MAX;
        json_t *claim = must(json_pack("{si}", "rank", ring->self));
        if (again) {
            dealer->host.put(dealer->host.context, RECORD_DEALER, claim, KEEPING_OWNED, NULL);
            dealer->sent_ms = now_ms;
        }
        json_decref(claim);
        dealer->round = 0;
        return dealer->sent_ms + AGAIN_MS;
    }
    if (number_at(lease, "rank") != ring->self) {
        dealer_clear(dealer);
        return UINT64_MAX;
    }
    if (unsigned_at(lease, "round") < dealer->round) {
        if (again)
            write_lease(dealer, lease, now_ms);
    } else if (read_records(dealer)) {
        play_round(dealer, now_ms, ring, lease);
    } else {
        json_object_clear(dealer->absent);
    }
    if (json_object_size(dealer->absent) > 0)
        return now_ms + TICK_MS;
    return dealer->sent_ms == now_ms || !again ? dealer->sent_ms + AGAIN_MS : UINT64_MAX;
}

void dealer_step(struct dealer *dealer, uint64_t now_ms, const struct warden_ring *ring)
{
    if (now_ms < dealer->due_ms)
        return;
    json_t *lease = find(dealer, RECORD_DEALER);
    dealer->due_ms = act(dealer, now_ms, ring, lease);
    json_decref(lease);
}
