/* The files that this process traces. */
#include "io/trace/files.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "io/trace/opening.h"
#include "io/trace/peers.h"
#include "io/trace/pending.h"

enum {
    REPORTS_MAX = 256, /* files, in all, of which one process is rank 0 */
    RANKS_MAX = 4096,  /* in a file's communicator, for its record to fit the registry */
};

static struct {
    pthread_mutex_t lock; /* guards the rest */
    struct traced_file *files[WATCHES_MAX];
    unsigned reports;
} table = { .lock = PTHREAD_MUTEX_INITIALIZER };

struct traced_file *files_find(const void *handle)
{
    struct traced_file *found = NULL;
    pthread_mutex_lock(&table.lock);
    for (size_t i = 0; i < WATCHES_MAX && found == NULL && handle != NULL; i++) {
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
    while (i < WATCHES_MAX && table.files[i] != old)
        i++;
    if (i < WATCHES_MAX)
        table.files[i] = file;
    pthread_mutex_unlock(&table.lock);
    return i < WATCHES_MAX;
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
    locator_destroy(file->locator);
    if (file->comm != MPI_COMM_NULL)
        PMPI_Comm_free(&file->comm);
    pending_forget(file->watch);
    watch_close(file->watch);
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
    file->rules = locator_rules(hints);
    file->rules.modelled &= file->complete_list && file->rules.aggregators == aggregators;
    file->rules.aggregators = aggregators;
    if (file->report != NULL) {
        io_record_hints(publish_edit(file->report), hints, asked, when);
        publish_edited(file->report);
    }
    json_decref(asked);
}

void files_read_hints(struct traced_file *file, MPI_Info info, const char *when)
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
    file->comm = MPI_COMM_NULL;
    file->rank = rank;
    file->rules = locator_rules(hints);
    file->locator = locator_create(handle, rank, ranks);
    if (file->locator != NULL && file->rules.aggregators <= ranks)
        file->exchange = exchange_create(rank, ranks, file->rules.aggregators);
    if (file->exchange == NULL || !replace(NULL, file) || (rank == 0 && !reserve_report())) {
        destroy(file);
        return NULL;
    }
    return file;
}

/* Collective. `places`, at rank 0, has room for every rank. */
static void start(struct traced_file *file, const struct trace_call *call, json_t *hints,
                  struct opening_place *places, int ranks)
{
    /* Unlike a duplicate, a split runs none of the program's attribute callbacks. */
    PMPI_Comm_split(TRACE_AS(MPI_Comm, call->comm), 0, file->rank, &file->comm);
    PMPI_Comm_set_errhandler(file->comm, MPI_ERRORS_RETURN);
    locator_start(file->locator, file->comm, call->mode, file->rules.modelled);
    struct opening_place place;
    opening_find_place(&place);
    PMPI_Gather(&place, sizeof place, MPI_BYTE, places, sizeof place, MPI_BYTE, 0, file->comm);
    file->complete_list = true;
    if (file->rank == 0) {
        struct io_record *record = opening_record(call->name, hints, places, ranks);
        file->complete_list = record != NULL && io_record_knows_aggregators(record);
        if (record != NULL)
            io_record_hints(record, hints, NULL, "open");
        file->report = publish_open(record);
    }
    courier_start(&file->courier, file->comm, file->watch, file->report);
    adopt_hints(file, json_incref(hints), TRACE_AS(MPI_Info, call->info), "open");
}

struct traced_file *files_add(const struct trace_call *call, struct watch *watch)
{
    MPI_Comm comm = TRACE_AS(MPI_Comm, call->comm);
    int rank = 0;
    int ranks = 0;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &ranks);
    if (ranks > RANKS_MAX || !peers_are_traced(comm)) {
        if (rank == 0)
            publish_untraced(ranks > RANKS_MAX ? "too_many_ranks" : "other_job");
        watch_close(watch);
        return NULL;
    }

    MPI_File handle = *(MPI_File *)call->file;
    json_t *hints = hints_in_effect(handle);
    struct opening_place *places = rank == 0 ? calloc((size_t)ranks, sizeof *places) : NULL;
    struct traced_file *file = watch == NULL ? NULL : create(handle, rank, ranks, hints);
    int ready = file != NULL && (rank > 0 || (places != NULL && publish_is_possible()));
    int all_ready = 0;
    int64_t asked_ns = clock_now_ns();
    PMPI_Allreduce(&ready, &all_ready, 1, MPI_INT, MPI_MIN, comm);
    if (file != NULL && all_ready) {
        struct skew_span agreement = { asked_ns, watch_start(watch) };
        file->watch = watch;
        start(file, call, hints, places, ranks);
        exchange_start(file->exchange, file->comm, file->report, agreement);
    } else {
        destroy(file);
        file = NULL;
        watch_close(watch);
        if (rank == 0)
            publish_untraced("too_many_files");
    }
    free(places);
    json_decref(hints);
    return file;
}

static bool is_finished(struct traced_file *file)
{
    bool exchanged = exchange_finish(file->exchange);
    return courier_finish(&file->courier) && exchanged;
}

void files_finish(struct traced_file *file)
{
    while (!is_finished(file))
        sched_yield(); /* MPI yields in its own waits, but not in a test */
    destroy(file);
}

/* Ranks hold their open files in different orders, so wait for none of them alone. */
void files_finish_all(void)
{
    for (;;) {
        bool busy = false;
        for (size_t i = 0; i < WATCHES_MAX; i++)
            busy |= table.files[i] != NULL && !is_finished(table.files[i]);
        if (!busy)
            break;
        sched_yield();
    }
    for (size_t i = 0; i < WATCHES_MAX; i++)
        destroy(table.files[i]);
}
