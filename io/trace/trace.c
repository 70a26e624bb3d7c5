/* The files being traced, and this rank's part in each of their collective calls.
 *
 * Whatever is asked of MPI here must not fail, or it would reach the program's error handler: so a
 * program's arguments are looked at only after MPI has accepted them. */
#include "io/trace/trace.h"

#include <pthread.h>
#include <stdlib.h>

#include "io/trace/decode.h"
#include "io/trace/exchange.h"
#include "io/trace/hints.h"
#include "io/trace/opening.h"
#include "io/trace/ordered.h"
#include "io/trace/peers.h"
#include "io/trace/pmpi.h"
#include "lib/base/clock.h"

enum {
    OPEN_MAX = 64,      /* files traced at once in a process; each takes two communicators */
    REPORTS_MAX = 256,  /* files, in all, of which one process is rank 0 */
    RANKS_MAX = 4096,   /* in a file's communicator, for its record to fit the registry */
    PATIENCE_MS = 2000, /* for the other ranks, in one call */
    HASTE_MS = 100,     /* the same after a call longer than that, when they may have given up */
    UNKNOWN = -1,       /* as a position */
};

/* MPI has the program order the collective calls on one file, so these need no lock. */
struct traced_file {
    MPI_File handle;
    MPI_Comm comm; /* the tracer's own */
    int rank;
    struct io_rules rules;
    bool complete_list; /* whether every aggregator is known */
    bool has_pointer;   /* the same on every rank: the driver is one that keeps a shared pointer */
    struct exchange *exchange;
    struct report *report; /* at rank 0 */

    json_t *hints; /* in effect, as last read */
    /* The hints last asked for, if they changed nothing: asking again will not either. HDF5 repeats
     * its hints twice for each call, and reading those in effect costs a tenth of a 1 MiB write. */
    struct hints_memo idle_hints;

    struct io_view *view; /* NULL if it could not be decoded */
    int64_t etype_bytes;
    /* The individual pointer, or UNKNOWN. ROMIO finds it by stepping through every filetype up to
     * there, so asking at each call would make a long run quadratic. */
    _Atomic int64_t position;
    struct ordered ordered;
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    struct traced_file *files[OPEN_MAX];
    unsigned reports;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* The collective call that this thread is in, if `file` is set. */
static _Thread_local struct trace_call current;
static _Thread_local uint64_t began_ms;

static struct traced_file *find(const void *handle)
{
    struct traced_file *found = NULL;
    pthread_mutex_lock(&table.lock);
    for (size_t i = 0; i < OPEN_MAX && found == NULL; i++) {
        if (table.files[i] != NULL && table.files[i]->handle == handle)
            found = table.files[i];
    }
    pthread_mutex_unlock(&table.lock);
    return found;
}

/* Put `file` where `old` is, either of which may be NULL. Returns whether there was such
 * a place. */
static bool replace(const struct traced_file *old, struct traced_file *file)
{
    size_t i = 0;
    pthread_mutex_lock(&table.lock);
    while (i < OPEN_MAX && table.files[i] != old)
        i++;
    if (i < OPEN_MAX)
        table.files[i] = file;
    pthread_mutex_unlock(&table.lock);
    return i < OPEN_MAX;
}

static bool reserve_report(void)
{
    pthread_mutex_lock(&table.lock);
    bool room = table.reports < REPORTS_MAX;
    table.reports += room;
    pthread_mutex_unlock(&table.lock);
    return room;
}

static void destroy(struct traced_file *file)
{
    if (file == NULL)
        return;
    replace(file, NULL);
    exchange_destroy(file->exchange);
    publish_close(file->report);
    ordered_stop(&file->ordered);
    if (file->comm != MPI_COMM_NULL)
        pmpi.Comm_free(&file->comm);
    io_view_release(file->view);
    json_decref(file->hints);
    hints_memo_set(&file->idle_hints, MPI_INFO_NULL, NULL);
    free(file);
}

/* Take over `hints`, which are in effect now that `when` has been given `info`. */
static void adopt_hints(struct traced_file *file, json_t *hints, MPI_Info info, const char *when)
{
    json_t *asked = hints_of(info);
    hints_memo_set(&file->idle_hints, info, json_equal(hints, file->hints) ? asked : NULL);
    json_decref(file->hints);
    file->hints = hints;

    int aggregators = file->rules.aggregators;
    file->rules = io_rules_from_hints(io_json_hint, hints);
    file->rules.modelled &= file->complete_list && file->rules.aggregators == aggregators;
    file->rules.aggregators = aggregators;
    if (file->report != NULL) {
        io_record_hints(publish_edit(file->report), hints, asked, when);
        publish_edited(file->report);
    }
    json_decref(asked);
}

static void read_hints(struct traced_file *file, MPI_Info info, const char *when)
{
    if (!hints_memo_matches(&file->idle_hints, info))
        adopt_hints(file, hints_in_effect(file->handle), info, when);
}

/* This rank's state for a file, entered in the table, or NULL if there is no room. */
static struct traced_file *create(MPI_File handle, int rank, int ranks, json_t *hints)
{
    struct traced_file *file = calloc(1, sizeof *file);
    if (file == NULL)
        return NULL;
    file->handle = handle;
    file->comm = file->ordered.comm = MPI_COMM_NULL;
    file->rank = rank;
    file->rules = io_rules_from_hints(io_json_hint, hints);
    file->view = decode_view(0, MPI_BYTE);
    file->etype_bytes = 1;
    file->position = UNKNOWN;
    if (file->rules.aggregators > 0 && file->rules.aggregators <= ranks)
        file->exchange = exchange_create(ranks, file->rules.aggregators);
    if (file->exchange == NULL || !replace(NULL, file) || (rank == 0 && !reserve_report())) {
        destroy(file);
        return NULL;
    }
    return file;
}

/* Collective. `places`, at rank 0, has room for every rank. */
static void start(struct traced_file *file, MPI_Comm comm, const char *name, int mode,
                  json_t *hints, struct opening_place *places, int ranks)
{
    /* Unlike a duplicate, a split runs none of the program's attribute callbacks. */
    pmpi.Comm_split(comm, 0, file->rank, &file->comm);
    pmpi.Comm_set_errhandler(file->comm, MPI_ERRORS_RETURN);
    ordered_start(&file->ordered, file->comm, file->handle, mode);
    struct opening_place place;
    opening_find_place(&place);
    pmpi.Gather(&place, sizeof place, MPI_BYTE, places, sizeof place, MPI_BYTE, 0, file->comm);
    file->has_pointer = file->rules.modelled;
    file->complete_list = true;
    if (file->rank == 0) {
        struct io_record *record = opening_record(name, hints, places, ranks);
        file->complete_list = record != NULL && io_record_knows_aggregators(record);
        if (record != NULL)
            io_record_hints(record, hints, NULL, "open");
        file->report = publish_open(record);
    }
    exchange_start(file->exchange, file->comm, file->report);
}

void trace_opened(void *handle, trace_handle comm_handle, const char *name, int mode,
                  trace_handle info)
{
    MPI_Comm comm = (MPI_Comm)comm_handle;
    int rank = 0;
    int ranks = 0;
    pmpi.Comm_rank(comm, &rank);
    pmpi.Comm_size(comm, &ranks);
    if (ranks > RANKS_MAX || !peers_are_traced(comm)) {
        if (rank == 0)
            publish_untraced(ranks > RANKS_MAX ? "too_many_ranks" : "other_job");
        return;
    }

    json_t *hints = hints_in_effect(handle);
    struct opening_place *places = rank == 0 ? calloc((size_t)ranks, sizeof *places) : NULL;
    struct traced_file *file = create(handle, rank, ranks, hints);
    int ready = file != NULL && (rank > 0 || (places != NULL && publish_is_possible()));
    int all_ready = 0;
    pmpi.Allreduce(&ready, &all_ready, 1, MPI_INT, MPI_MIN, comm);
    if (file != NULL && all_ready) {
        start(file, comm, name, mode, hints, places, ranks);
        adopt_hints(file, json_incref(hints), (MPI_Info)info, "open");
    } else {
        destroy(file);
        if (rank == 0)
            publish_untraced("too_many_files");
    }
    free(places);
    json_decref(hints);
}

static void set_view(struct traced_file *file, int64_t displacement, MPI_Datatype etype,
                     MPI_Datatype filetype)
{
    MPI_Count etype_bytes = 0;
    pmpi.Type_size_c(etype, &etype_bytes);
    io_view_release(file->view);
    file->view = etype_bytes > 0 ? decode_view(displacement, filetype) : NULL;
    file->etype_bytes = MAX(etype_bytes, 1);
}

static void read_view(struct traced_file *file)
{
    MPI_Offset displacement;
    MPI_Datatype etype;
    MPI_Datatype filetype;
    char representation[MPI_MAX_DATAREP_STRING + 1];
    if (pmpi.File_get_view(file->handle, &displacement, &etype, &filetype, representation) !=
        MPI_SUCCESS)
        return;
    set_view(file, displacement, etype, filetype);
    decode_release(etype);
    decode_release(filetype);
}

void trace_view_set(void *handle, int64_t displacement, trace_handle etype, trace_handle filetype,
                    trace_handle info, bool succeeded)
{
    struct traced_file *file = find(handle);
    if (file == NULL)
        return;
    if (!succeeded) {
        /* ROMIO may have got any way into the change, and is not safe to ask. */
        io_view_release(file->view);
        file->view = NULL;
        hints_memo_set(&file->idle_hints, MPI_INFO_NULL, NULL);
        return;
    }
    if (displacement == MPI_DISPLACEMENT_CURRENT)
        read_view(file);
    else
        set_view(file, displacement, (MPI_Datatype)etype, (MPI_Datatype)filetype);
    file->position = 0;
    ordered_rewound(&file->ordered);
    if ((MPI_Info)info != MPI_INFO_NULL)
        read_hints(file, (MPI_Info)info, "set_view");
}

void trace_info_set(void *handle, trace_handle info)
{
    struct traced_file *file = find(handle);
    if (file != NULL)
        read_hints(file, (MPI_Info)info, "set_info");
}

void trace_closing(void *handle)
{
    struct traced_file *file = find(handle);
    if (file == NULL)
        return;
    while (!exchange_finish(file->exchange))
        continue;
    destroy(file);
}

/* Ranks hold their open files in different orders, so wait for none of them alone. */
static int finish_all(MPI_Comm world, int key, void *value, void *context)
{
    (void)world, (void)key, (void)value, (void)context;
    for (bool busy = true; busy;) {
        busy = false;
        for (size_t i = 0; i < OPEN_MAX; i++)
            busy |= table.files[i] != NULL && !exchange_finish(table.files[i]->exchange);
    }
    for (size_t i = 0; i < OPEN_MAX; i++)
        destroy(table.files[i]);
    peers_clear();
    publish_hurry();
    return MPI_SUCCESS;
}

/* Libraries such as HDF5 write and close files inside MPI_Finalize, from the callbacks of
 * MPI_COMM_SELF's attributes. MPICH runs those of MPI_COMM_WORLD next, and after any session. */
void trace_finalizing(void)
{
    int key;
    int initialized = 0;
    int finalized = 0;
    pmpi.Initialized(&initialized);
    pmpi.Finalized(&finalized);
    if (!initialized || finalized)
        return;
    pmpi.Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish_all, &key, NULL);
    pmpi.Comm_set_attr(MPI_COMM_WORLD, key, NULL);
    pmpi.Comm_free_keyval(&key);
}

void trace_pointer_moved(void *handle)
{
    struct traced_file *file = find(handle);
    if (file != NULL)
        file->position = UNKNOWN;
}

static int64_t size_of(int64_t count, trace_handle type)
{
    MPI_Count size = 0;
    pmpi.Type_size_c((MPI_Datatype)type, &size);
    return count * size;
}

void trace_shared_pointer_moved(void *handle, int64_t count, trace_handle type, bool succeeded)
{
    struct traced_file *file = find(handle);
    if (file == NULL)
        return;
    if (succeeded)
        ordered_moved(&file->ordered, size_of(count, type) / file->etype_bytes);
    else
        ordered_lost(&file->ordered);
}

static int64_t individual_position(const struct traced_file *file)
{
    if (file->ordered.sequential || file->view == NULL)
        return UNKNOWN;
    /* A contiguous read stops at the end of the file, but then asking is cheap. */
    MPI_Offset position = file->position;
    if (position == UNKNOWN || io_view_is_contiguous(file->view))
        pmpi.File_get_position(file->handle, &position);
    return position;
}

/* A driver that is not modelled may have no shared pointer, and asking for it would be an error. */
static bool follows_shared_pointer(const struct traced_file *file, const struct trace_call *call)
{
    return call->pointer == TRACE_SHARED && file->has_pointer;
}

void trace_call_begin(struct trace_call call)
{
    struct traced_file *file = find(call.file);
    if (file == NULL)
        return;
    if (call.pointer != TRACE_EXPLICIT)
        call.position = call.pointer == TRACE_INDIVIDUAL ? individual_position(file) : UNKNOWN;
    if (follows_shared_pointer(file, &call))
        ordered_begin(&file->ordered);
    current = call;
    began_ms = clock_now_ms();
}

/* Wait only where ROMIO makes the ranks wait for one another, or for room. A rank whose call failed
 * may be the only one to have come out of it. */
static int patience_ms(const struct traced_file *file, const struct trace_call *call,
                       bool succeeded)
{
    bool synchronised = file->rules.mode[call->op] != IO_DISABLE;
    if (!call->blocking || !succeeded || !(synchronised || exchange_needs_room(file->exchange)))
        return 0;
    return clock_now_ms() - began_ms < PATIENCE_MS ? PATIENCE_MS : HASTE_MS;
}

void trace_call_end(bool succeeded)
{
    struct trace_call call = current;
    current.file = NULL;
    struct traced_file *file = call.file == NULL ? NULL : find(call.file);
    if (file == NULL)
        return;
    int64_t bytes = succeeded ? size_of(call.count, call.type) : 0;
    int64_t etypes = bytes / file->etype_bytes;
    int64_t position = call.position;
    if (follows_shared_pointer(file, &call))
        position = ordered_end(&file->ordered, etypes, succeeded);
    if (call.pointer == TRACE_INDIVIDUAL)
        file->position = succeeded && position != UNKNOWN ? position + etypes : UNKNOWN;

    struct exchange_part part = {
        .function = call.function,
        .op = call.op,
        .rules = file->rules,
        .request = { .bytes = succeeded ? IO_REQUEST_UNKNOWN : IO_REQUEST_FAILED },
        .view = file->view,
    };
    if (succeeded && file->view != NULL && position >= 0 &&
        position <= IO_OFFSET_MAX / file->etype_bytes) {
        part.skipped = position * file->etype_bytes;
        part.request = io_view_request(file->view, part.skipped, bytes);
    }
    exchange_add(file->exchange, &part);
    exchange_advance(file->exchange, patience_ms(file, &call, succeeded));
}
