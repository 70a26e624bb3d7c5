/* The worker thread.
 *
 * It holds the ledger's lock only around steps of the core, never across a call into MPI, so the
 * supervisor can always take the ledger from an engine that is stuck there. */
#include "daemon/engine/worker.h"

#include <sys/socket.h>
#include <unistd.h>

#include "daemon/engine/compat/hang_up.h"
#include "daemon/engine/compat/sleeper.h"
#include "daemon/engine/link.h"
#include "daemon/engine/slots.h"
#include "daemon/engine/spin.h"
#include "daemon/engine/window.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    LINKS_MAX = 10, /* two in use; the rest retired, and catching frames that were on their way */
    RETIRE_BEATS = 2,
    HANG_UP_BEATS = 10, /* well past the silence for which the supervisor gives a link up */
    /* In one direction, before the other has its turn. */
    BURST_FRAMES = 8,
    BURST_BYTES = 2 * FRAME_PAYLOAD_BYTES,
};

static const struct traffic_tuning tuning = {
    .order = { .window_bytes = WINDOW_LEAST_BYTES, .quantum_bytes = 256 * KIB },
    .relay = { .entry_bytes = FRAME_OLD_PAYLOAD_BYTES - sizeof(struct entry),
               .target_window_bytes = 2 * MIB,
               .ring_window_bytes = 32 * MIB },
};

static_assert(sizeof(struct entry) + STORE_SLOTS_MAX * sizeof(struct filter) <= FRAME_PAYLOAD_BYTES,
              "a list of holds fits a frame");

struct worker {
    struct engine_shared *shared;
    struct acceptor *acceptor;
    int sleeper_fd;
    struct traffic traffic;
    struct window window;
    bool running;
    size_t absorbed_bytes; /* in this step; a heartbeat is not worth staying awake for */

    struct link *links[LINKS_MAX]; /* the oldest first */
    unsigned link_count;
    struct link *sides[SIDE_COUNT];
    struct link_name wanted[SIDE_COUNT];
    uint64_t links_revision;

    struct slots slots;
    bool mapped; /* all of them, without which the core must not run */
    unsigned to_ring[STORE_SLOTS_MAX];
    unsigned to_ring_count;

    uint64_t commands;
    uint64_t formed_view;
    uint64_t drained_view;
    uint64_t next_beat_ms;
    unsigned beats;
    struct frame frame;
};

void worker_report(struct engine_report report)
{
    if (send(ENGINE_FD_COMMANDS, &report, sizeof report, MSG_NOSIGNAL) < 0)
        _exit(1);
}

static void assign_sides(struct worker *worker)
{
    worker->sides[SIDE_LEFT] = worker->sides[SIDE_RIGHT] = NULL;
    for (unsigned i = 0; i < worker->link_count; i++) {
        struct link *link = worker->links[i];
        for (unsigned side = 0; side < SIDE_COUNT; side++) {
            if (link_name_equal(link->name, worker->wanted[side]))
                worker->sides[side] = link;
        }
        if (link != worker->sides[SIDE_LEFT] && link != worker->sides[SIDE_RIGHT] &&
            link->retired_ms == 0)
            link->retired_ms = clock_now_ms();
    }
}

/* Take the lock, and catch up with any view that the supervisor has begun meanwhile. */
static void enter(struct worker *worker)
{
    if (pthread_mutex_lock(&worker->shared->lock) != 0)
        _exit(1); /* the supervisor died holding it */
    worker->mapped = slots_follow(&worker->slots, worker->traffic.memory);
    uint64_t view = worker->traffic.view;
    worker->running = traffic_resume(&worker->traffic) && worker->mapped;
    if (worker->traffic.view != view)
        worker->window = (struct window){ 0 };
    if (worker->links_revision != worker->shared->links_revision) {
        worker->links_revision = worker->shared->links_revision;
        memcpy(worker->wanted, worker->shared->links, sizeof worker->wanted);
        assign_sides(worker);
    }
}

static void leave(struct worker *worker)
{
    pthread_mutex_unlock(&worker->shared->lock);
}

/* Close the oldest retired link, if it retired before `before_ms`. */
static bool close_retired(struct worker *worker, uint64_t before_ms)
{
    for (unsigned i = 0; i < worker->link_count; i++) {
        if (worker->links[i]->retired_ms != 0 && worker->links[i]->retired_ms < before_ms) {
            link_close(worker->links[i]);
            for (worker->link_count--; i < worker->link_count; i++)
                worker->links[i] = worker->links[i + 1];
            return true;
        }
    }
    return false;
}

static bool collect_link(struct worker *worker)
{
    struct link_job job;
    if (!acceptor_collect(worker->acceptor, &job))
        return false;
    struct engine_report report = { .type = REPORT_LINK_FAILED, .link = job.command.link };
    memcpy(report.text, job.failure, sizeof report.text);
    if (job.comm != MPI_COMM_NULL) {
        report.type = REPORT_LINKED;
        if (worker->link_count == LINKS_MAX)
            close_retired(worker, UINT64_MAX);
        struct link *link = link_open(job.comm, &job.command);
        enter(worker);
        worker->links[worker->link_count++] = link;
        assign_sides(worker);
        leave(worker);
    }
    explicit_bzero(&job, sizeof job);
    worker_report(report);
    return true;
}

static void take_commands(struct worker *worker)
{
    for (; worker->commands < worker->shared->commands; worker->commands++) {
        struct engine_command command;
        if (recv(ENGINE_FD_COMMANDS, &command, sizeof command, 0) != sizeof command)
            _exit(1);
        acceptor_submit(worker->acceptor, &command);
        explicit_bzero(&command, sizeof command);
    }
}

/* Offer the frame that has arrived on a link to the core. Returns whether it was taken. */
static bool absorb(struct worker *worker, struct link *link, enum frame_type type)
{
    size_t size = link->inflows[type].payload_size;
    if (size > 0) {
        const struct frame *frame = link_arrived_frame(link, type);
        enter(worker);
        enum absorbed result = ABSORB_LATER;
        if (worker->mapped)
            result =
                traffic_absorb(&worker->traffic, frame->header.view, type, frame->payload, size);
        leave(worker);
        if (result == ABSORB_LATER)
            return false;
        worker->absorbed_bytes += size;
        if (result == ABSORB_INVALID)
            link->dead = "a frame broke the protocol";
    }
    link_release(link, type);
    return true;
}

static void count_traffic(struct worker *worker, const struct link *link,
                          _Atomic uint64_t *counters, uint64_t amount)
{
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        if (worker->sides[side] == link)
            atomic_store_explicit(&counters[side], counters[side] + amount, memory_order_relaxed);
    }
}

/* Take one frame from any link, letting MPI make progress. Returns false if there was none. */
static bool receive(struct worker *worker)
{
    enum {
        INFLOWS_MAX = LINKS_MAX * FRAME_TYPE_COUNT
    };
    MPI_Request requests[INFLOWS_MAX];
    unsigned count = worker->link_count * FRAME_TYPE_COUNT;
    bool awaiting = false;
    /* Type B first: it is bounded by its acknowledgements, and it brings the credits. */
    for (unsigned i = 0; i < count; i++) {
        struct link *link = worker->links[i % worker->link_count];
        enum frame_type type = i < worker->link_count ? FRAME_B : FRAME_A;
        if (link->inflows[type].arrived && absorb(worker, link, type))
            return true;
        const MPI_Request *request = link_awaited(link, type);
        requests[i] = request ? *request : MPI_REQUEST_NULL;
        awaiting |= request != NULL;
    }

    int index = MPI_UNDEFINED;
    int done = 0;
    MPI_Status status;
    if (!awaiting) {
        /* MPI still needs progress, to see connections open and close. */
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &done, &status);
        return false;
    }
    int result = MPI_Testany((int)count, requests, &index, &done, &status);
    if (!done || index == MPI_UNDEFINED)
        return false;
    struct link *link = worker->links[(unsigned)index % worker->link_count];
    enum frame_type type = (unsigned)index < worker->link_count ? FRAME_B : FRAME_A;
    *link_awaited(link, type) = MPI_REQUEST_NULL;
    if (result != MPI_SUCCESS) {
        link->dead = "a receive failed";
    } else if (link_arrive(link, type, &status)) {
        count_traffic(worker, link, worker->shared->frames_received, 1);
        count_traffic(worker, link, worker->shared->bytes_received,
                      link->inflows[type].payload_size);
        absorb(worker, link, type);
    }
    return true;
}

static void send_frame(struct worker *worker, struct link *link, enum frame_type type, size_t size)
{
    worker->frame.header.view = worker->traffic.view;
    worker->frame.header.encrypted = worker->shared->encrypt;
    link_send(link, type, &worker->frame, size);
    count_traffic(worker, link, worker->shared->bytes_sent, size);
}

static bool transmit(struct worker *worker, enum side side, enum frame_type type)
{
    for (size_t sent = 0; sent < BURST_BYTES;) {
        enter(worker);
        struct link *link = worker->sides[side];
        size_t capacity = worker->traffic.memory->ledger->level >= FRAME_LEVEL
                              ? FRAME_PAYLOAD_BYTES
                              : FRAME_OLD_PAYLOAD_BYTES;
        size_t size = 0;
        if (worker->running && link && !link->dead && link->credits[type] > 0)
            size = traffic_emit(&worker->traffic, side, type, worker->frame.payload, capacity);
        leave(worker);
        if (size == 0)
            return sent > 0;
        send_frame(worker, link, type, size);
        sent += size;
    }
    return true;
}

/* Heartbeats on all links in use, or only on those that are owed credits. */
static void send_heartbeats(struct worker *worker, bool all)
{
    for (unsigned i = 0; i < worker->link_count; i++) {
        struct link *link = worker->links[i];
        if (!link->dead && link->retired_ms == 0 && (all || link_owes_credits(link)))
            send_frame(worker, link, FRAME_B, 0);
    }
}

static void note_bell(void *context, unsigned slot)
{
    struct worker *worker = context;
    worker->to_ring[worker->to_ring_count++] = slot;
}

static void report_once(uint64_t *reported_view, uint64_t view, enum engine_report_type type)
{
    if (*reported_view != view)
        worker_report((struct engine_report){ .type = type, .view = view });
    *reported_view = view;
}

/* Take what clients have posted. Returns whether anything moved. */
static bool fill(struct worker *worker)
{
    struct order *order = &worker->traffic.order;
    uint64_t now_us = clock_now_us();
    uint64_t filled = order->filled;
    window_note_stable(&worker->window, order->stable, now_us);
    order->tuning.window_bytes = window_bytes(&worker->window);
    bool moved = traffic_fill(&worker->traffic);
    if (order->filled != filled)
        window_note_append(&worker->window, order->filled, now_us);
    return moved;
}

/* Returns whether anything happened. */
static bool step(struct worker *worker)
{
    take_commands(worker);
    bool busy = collect_link(worker);
    unsigned received = 0;
    worker->absorbed_bytes = 0;
    while (received < BURST_FRAMES && worker->absorbed_bytes < BURST_BYTES && receive(worker))
        received++;
    busy |= worker->absorbed_bytes > 0 || received == BURST_FRAMES;

    enter(worker);
    struct traffic *traffic = &worker->traffic;
    busy |= worker->running && fill(worker);
    bool formed = worker->running && traffic->order.formed;
    bool drained = worker->running && traffic_drained(traffic);
    if (worker->mapped)
        ledger_wake_clients(traffic->memory, note_bell, worker);
    leave(worker);

    busy |= transmit(worker, SIDE_RIGHT, FRAME_A);
    busy |= transmit(worker, SIDE_RIGHT, FRAME_B);
    busy |= transmit(worker, SIDE_LEFT, FRAME_B);
    while (worker->to_ring_count > 0)
        slots_ring(&worker->slots, worker->to_ring[--worker->to_ring_count]);
    send_heartbeats(worker, false);

    if (formed)
        report_once(&worker->formed_view, worker->traffic.view, REPORT_FORMED);
    if (drained)
        report_once(&worker->drained_view, worker->traffic.view, REPORT_DRAINED);
    return busy;
}

static void beat(struct worker *worker, uint64_t now_ms)
{
    uint64_t beat_ms = worker->shared->beat_ms;
    worker->next_beat_ms = now_ms + beat_ms;
    worker->shared->pulse++;
    send_heartbeats(worker, true);
    for (unsigned i = 0; i < worker->link_count; i++) {
        struct link *link = worker->links[i];
        if (link->dead && !link->mourned) {
            struct engine_report report = { .type = REPORT_LINK_DEAD, .link = link->name };
            text_copy(report.text, sizeof report.text, link->dead);
            worker_report(report);
            link->mourned = true;
        }
    }
    while (close_retired(worker, now_ms - RETIRE_BEATS * beat_ms))
        continue;
    if (++worker->beats % (HANG_UP_BEATS / 5) == 0 && worker->acceptor->state == ACCEPTOR_IDLE)
        hang_up_idle((unsigned)(HANG_UP_BEATS * beat_ms));
}

/* Returns the time. */
static uint64_t beat_if_due(struct worker *worker)
{
    uint64_t now_us = clock_now_us();
    if (now_us / 1000 >= worker->next_beat_ms)
        beat(worker, now_us / 1000);
    return now_us;
}

/* Returns false if it found work instead. */
static bool sleep_until_needed(struct worker *worker, uint64_t now_ms)
{
    /* A second look, which also collects what MPI's progress completed during the first. */
    enter(worker);
    if (worker->running)
        traffic_ask_for_doorbell(&worker->traffic);
    leave(worker);
    if (step(worker))
        return false;
    bool cramped = worker->running && traffic_cramped(&worker->traffic);
    sleeper_wait(worker->sleeper_fd, cramped ? 1 : (int)(worker->next_beat_ms - now_ms));
    return true;
}

noreturn void worker_run(struct engine_shared *shared, struct memory *memory,
                         struct acceptor *acceptor, int sleeper_fd)
{
    static struct worker worker;
    worker.shared = shared;
    worker.acceptor = acceptor;
    worker.sleeper_fd = sleeper_fd;
    worker.traffic.memory = memory;
    worker.traffic.tuning = tuning;

    for (struct spin spin = { 0 };;) {
        while (step(&worker))
            beat_if_due(&worker);
        spin_begin(&spin, clock_now_us());
        for (bool busy = false; !busy;) {
            uint64_t now_us = beat_if_due(&worker);
            busy = (!spin_once(&spin, now_us) && !sleep_until_needed(&worker, now_us / 1000)) ||
                   step(&worker);
        }
        spin_end(&spin, clock_now_us(), shared->spin_us);
    }
}
