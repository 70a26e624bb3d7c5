/* Jobs in the registry.
 *
 *     job/N              the record: what "ringctl jobs" shows, and the plan. Pinned until the job
 *                        ends, which also removes all that follows
 *     job/N/live         the coordinator's lease; it guards the record
 *     job/N/kill         an order to end it
 *     job/N/holder       the token of the ringctl that has it in the foreground, or ""; at first
 *                        the plan has that
 *     job/N/gone/TOKEN   that ringctl has died
 *     job/N/opened       its program has called ringmpi_open()
 *     job/N/grow/GROUP   {"nodes": [the rank of each new process's node]}
 *     job/N/report/B     from the agent of a sweep's batch, for the dealer
 *
 * A *tether* is a descriptor that stands for one key. Once its process has died, the node's daemon
 * writes that key, if it is one of "gone", or removes it, if it is one of a roster's "present".
 * That holds even if the daemon was not running at the time.
 *
 * Release 0.1.0 wrote no plan, and its "live" is a newer copy of the record. */
#ifndef JOBS_CORE_RECORD_H
#define JOBS_CORE_RECORD_H

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/object.h"

/* Before each published service name, whose value is {"port", "job", "node", "request"}. */
#define RECORD_NAMES "name/"

/* Names by which Open MPI's processes find each other begin so, and are not the program's own. */
#define RECORD_HIDDEN_NAME "pmix:"

/* Before each node's rank. Its daemon keeps {"host", "cores"} there, with what it offers to the
 * queue: {"slots", "memory" in bytes, "gpus", "labels": [NAME...]}; and "job_user", if that is
 * "submitter". */
#define RECORD_MACHINES "machine/"

/* Before the rank of a node that is to get no queued work: {"reason", "user", "since"}, or
 * null once it has been resumed. */
#define RECORD_DRAINS "drain/"

/* The counters of jobs' numbers, and of the groups on their rosters. */
#define RECORD_COUNTER "jobs"
#define RECORD_GROUP_COUNTER "roster/group"

/* The lease of the queue's dealer. */
#define RECORD_DEALER "dealer"

/* What follows a job's number in its keys. */
#define RECORD_ALL "/"
#define RECORD_LEASE "/live"
#define RECORD_KILL "/kill"
#define RECORD_HOLDER "/holder"
#define RECORD_GONE "/gone/"
#define RECORD_OPENED "/opened"
#define RECORD_GROW "/grow/"

enum {
    /* Of a token, or of a site's id: "JOB-RANDOM", and if the queue has granted it, "-NUMBER". */
    RECORD_ID_SIZE = 32,
};

/* How a daemon's own entry is to be kept. */
enum record_keeping {
    KEEPING_OWNED,  /* while it is in the ring */
    KEEPING_NOTE,   /* pinned, but saved in no hurry */
    KEEPING_PINNED, /* and saved at once */
    KEEPING_LAST,   /* a job's record, as history; this removes its other keys */
};

struct record_key {
    char text[96];
};

struct record_key record_key(uint64_t job, const char *rest, const char *last);
struct record_key record_machine_key(int rank);
struct record_key record_drain_key(int rank);
struct record_key record_report_key(uint64_t job, uint64_t batch);

/* The job that a key or a site's id belongs to, or 0. */
uint64_t record_job_of_key(const char *key);
uint64_t record_job_of_site(const char *id);

/* A job's entries, wherever they are kept. `find` returns a new reference, or NULL. */
struct record_source {
    uint64_t job;
    json_t *(*find)(void *context, const char *key);
    void *context;
};

/* For the result of ring_registry_list(). */
struct record_source record_source_of(uint64_t job, json_t *entries);

/* Set `token` to that of the job's foreground ringctl, or to "". */
void record_holder(const struct record_source *source, const json_t *record,
                   char token[RECORD_ID_SIZE]);

/* A new reference to the order by which the job is to end, or NULL. */
json_t *record_order(const struct record_source *source, const json_t *record);

/* End it as the order says, where no coordinator does. Takes the reference to the date. */
void record_end(json_t *record, const json_t *order, json_t *date);

/* A new reference to the order that drains a node, or NULL. */
json_t *record_drain(const struct record_source *source, int rank);

/* A new array of the same records, by number; or NULL if memory has run out. */
json_t *record_sort(const json_t *records);

static inline json_t *record_plan(const json_t *record)
{
    return json_object_get(record, "plan");
}

static inline bool record_is_sweep(const json_t *record)
{
    return json_object_get(record, "tasks") != NULL;
}

/* Whether it came by "ringctl submit". Its set-up and copies are then on the nodes' disks. */
static inline bool record_was_queued(const json_t *record)
{
    return json_object_get(record, "deposits") != NULL;
}

/* Its plan's sites: [{"id", "rank", "node"}...]. A closed one has "closed", and if it ended in good
 * order "output", the size of its log. One that the queue has granted has the numbers of its
 * "slots", and of any "gpus"; its node's warden makes it. */
static inline json_t *record_sites(const json_t *record)
{
    return json_object_get(record_plan(record), record_is_sweep(record) ? "batches" : "sites");
}

/* The site of this id, or NULL. */
const json_t *record_find_site(const json_t *record, const char *id);

/* Give a granted site its id. */
void record_name_site(const json_t *record, json_t *site, uint64_t number);

static inline bool record_site_is_granted(const char *id)
{
    return strchr(id, '-') != strrchr(id, '-');
}

static inline bool record_site_is_open(const json_t *site)
{
    return !json_is_true(json_object_get(site, "closed"));
}

/* It has had no process, and only holds second copies. */
static inline bool record_site_is_spare(const json_t *site)
{
    return json_is_true(json_object_get(site, "spare"));
}

static inline uint64_t record_number(const json_t *record)
{
    return unsigned_at(record, "job");
}

static inline bool record_is_running(const json_t *record)
{
    return strcmp(text_at(record, "state"), "running") == 0;
}

static inline bool record_is_queued(const json_t *record)
{
    return strcmp(text_at(record, "state"), "queued") == 0;
}

static inline bool record_has_ended(const json_t *record)
{
    return !record_is_running(record) && !record_is_queued(record);
}

#endif
