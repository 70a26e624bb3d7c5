/* What the tracer does around each of the program's calls.
 *
 * Whatever is asked of MPI here must not fail, or it would reach the program's error handler: so a
 * program's arguments are looked at only after MPI has accepted them. */
#include "io/trace/files.h"
#include "io/trace/peers.h"
#include "io/trace/pending.h"

enum {
    PATIENCE_MS = 2000, /* for the other ranks, in one call */
    HASTE_MS = 100,     /* the same after a call longer than that, when they may have given up */
};

static const struct {
    enum io_activity activity;
    bool is_meeting;
} kinds[] = {
    [TRACE_COLLECTIVE] = { IO_COLLECTIVE, true }, [TRACE_INDEPENDENT] = { IO_INDEPENDENT, false },
    [TRACE_SPLIT_END] = { IO_COLLECTIVE, false }, [TRACE_OPEN] = { IO_OPENING, true },
    [TRACE_CLOSE] = { IO_CLOSING, true },         [TRACE_SYNC] = { IO_SYNCING, false },
    [TRACE_SET_VIEW] = { IO_SETTING, true },      [TRACE_SET_INFO] = { IO_SETTING, false },
    [TRACE_SET_SIZE] = { IO_SETTING, true },      [TRACE_SEEK] = { IO_SETTING, false },
};

/* What this thread is in the middle of. */
static _Thread_local struct current {
    enum {
        IDLE,
        CALLING,
        WAITING
    } state;
    struct trace_call call;
    struct traced_file *file; /* NULL while it is being opened */
    struct watch *watch;      /* NULL if there is then no room for it */
} current;

static void begin(const struct trace_call *call)
{
    struct current next = { CALLING, *call, NULL, NULL };
    if (call->kind == TRACE_OPEN) {
        next.watch = watch_open(call->name);
    } else {
        next.file = files_find(call->file);
        if (next.file == NULL)
            return;
        next.watch = next.file->watch;
        locator_begin(next.file->locator, &next.call);
        if (call->kind == TRACE_CLOSE)
            next.file->handle = NULL;
    }
    current = next;
    if (next.watch != NULL)
        watch_enter(next.watch, kinds[call->kind].activity, call->op);
}

static bool begin_waiting(int count, const void *requests)
{
    if (!pending_begin_waiting(count, requests))
        return false;
    current.state = WAITING;
    return true;
}

/* Returns the bytes that it asked for. */
static int64_t count_transfer(struct watch *watch, const struct trace_call *call)
{
    MPI_Count size = 0;
    PMPI_Type_size_x(TRACE_AS(MPI_Datatype, call->type), &size);
    enum io_activity manner = kinds[call->kind].activity;
    watch_count(watch, manner, call->op, call->count * size);
    if (call->request != NULL)
        pending_add(*(const MPI_Request *)call->request, watch, manner, call->op);
    return call->count * size;
}

/* Wait only where MPI makes the ranks wait for one another, or for room. A rank whose call failed
 * may be the only one to have come out of it. */
static int patience_ms(const struct traced_file *file, const struct trace_call *call,
                       const struct io_measure *measure, bool succeeded)
{
    bool synchronised = call->kind != TRACE_COLLECTIVE || file->rules.mode[call->op] != IO_DISABLE;
    if (call->request != NULL || !succeeded ||
        !(synchronised || exchange_needs_room(file->exchange)))
        return 0;
    return (measure->left_ns - measure->entered_ns) / 1000000 < PATIENCE_MS ? PATIENCE_MS
                                                                            : HASTE_MS;
}

static void follow(struct traced_file *file, const struct trace_call *call, bool succeeded,
                   struct exchange_part *part)
{
    bool transfers = call->kind == TRACE_COLLECTIVE || call->kind == TRACE_INDEPENDENT;
    int64_t bytes = transfers && succeeded ? count_transfer(file->watch, call) : 0;
    locator_end(file->locator, call, succeeded, bytes, part);
    bool hinted = call->kind == TRACE_SET_INFO ||
                  (call->kind == TRACE_SET_VIEW && TRACE_AS(MPI_Info, call->info) != MPI_INFO_NULL);
    if (hinted && succeeded)
        files_read_hints(file, TRACE_AS(MPI_Info, call->info),
                         call->kind == TRACE_SET_VIEW ? "set_view" : "set_info");
    else if (hinted)
        hints_memo_set(&file->idle_hints, MPI_INFO_NULL, NULL);

    if (kinds[call->kind].is_meeting) {
        part->rules = file->rules;
        if (call->request != NULL)
            part->measure.sight = IO_SIGHT_MIXED;
        exchange_add(file->exchange, part);
    }
    if (call->kind == TRACE_CLOSE) {
        files_finish(file);
        return;
    }
    if (kinds[call->kind].is_meeting)
        exchange_advance(file->exchange, patience_ms(file, call, &part->measure, succeeded));
    if (call->kind != TRACE_OPEN && succeeded)
        courier_advance(&file->courier);
}

static void end(bool succeeded)
{
    struct current ended = current;
    current.state = IDLE;
    if (ended.state == WAITING)
        pending_end_waiting();
    if (ended.state != CALLING)
        return;
    const struct trace_call *call = &ended.call;
    struct exchange_part part = {
        .activity = kinds[call->kind].activity,
        .function = call->function,
        .op = call->op,
        .request = { .bytes = IO_REQUEST_UNKNOWN },
    };
    if (ended.watch != NULL)
        watch_leave(ended.watch, kinds[call->kind].is_meeting ? &part.measure : NULL);
    if (call->kind == TRACE_OPEN && succeeded)
        ended.file = files_add(call, ended.watch);
    else if (call->kind == TRACE_OPEN)
        watch_close(ended.watch);
    if (ended.file != NULL)
        follow(ended.file, call, succeeded, &part);
}

static int finalize(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    files_finish_all();
    peers_clear();
    publish_hurry();
    return MPI_SUCCESS;
}

/* Libraries such as HDF5 write and close files inside MPI_Finalize, from the callbacks of
 * MPI_COMM_SELF's attributes. Those run in reverse order, so the first to be set runs last. */
static void initialized(void)
{
    static atomic_flag is_set = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_set))
        return;
    int key;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finalize, &key, NULL);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    PMPI_Comm_free_keyval(&key);
}

__attribute__((visibility("default"))) const struct tracer *ringd_iotrace_start(int64_t started_ns)
{
    static const struct tracer tracer = {
        .begin = begin,
        .end = end,
        .begin_waiting = begin_waiting,
        .initialized = initialized,
        .flush = publish_flush,
        .info_edited = hints_edited,
        .add_peers = peers_add,
        .system = &watch_system,
    };
    publish_prepare(started_ns);
    return &tracer;
}
