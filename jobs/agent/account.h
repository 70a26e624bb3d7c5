/* An agent's account of its processes: all that a coordinator needs to know, kept so that the next
 * one can be told it again. It also makes sure that only the latest is obeyed, and that no process
 * starts twice, however often it is asked for. It has no descriptor or clock of its own. */
#ifndef JOBS_AGENT_ACCOUNT_H
#define JOBS_AGENT_ACCOUNT_H

#include <sys/queue.h>

#include "jobs/core/order.h"
#include "jobs/core/table.h"
#include "jobs/protocol/frames.h"

struct account_hooks {
    void *context;
    /* To the coordinator, if one is attached. */
    void (*send)(void *context, const struct frame *frame);
    /* Obey an AGENT_START frame. If that fails, add the fields of AGENT_ENDED to `ending`. */
    void (*start)(void *context, const struct frame *frame, struct bytes *ending);
    void (*answer)(void *context, uint32_t process, uint64_t request, const char *line);
    void (*kill)(void *context, uint32_t process);
    /* Called again for a later order, which may shorten the grace. account_clean() must follow. */
    void (*stop)(void *context, const json_t *order);
};

/* Set the first, and call account_open(). */
struct account {
    struct account_hooks hooks;
    uint64_t term;
    struct table by_number;
    TAILQ_HEAD(, item) items; /* those that have ended come last, in that order */
    uint64_t requests;        /* the number of the latest */
    json_t *order;            /* the first to stop, or NULL */
    struct bytes notes;       /* fields "note" */
    bool clean;
    uint64_t log_bytes;
};

void account_open(struct account *account);
void account_close(struct account *account);

/* Whether a coordinator of this term is the one from now on. If so, account_report() is due. */
bool account_attach(struct account *account, uint64_t term);
void account_report(const struct account *account);

/* Take a frame from that coordinator. */
void account_obey(struct account *account, const struct frame *frame);

/* Take an order from anyone. */
void account_stop(struct account *account, json_t *order);

/* A process has made a PMI request. Returns false if it has too many open to take another. */
bool account_request(struct account *account, uint32_t process, const char *text, size_t size);

/* It has met a limit of so many milliseconds or bytes, which its ending will name. */
void account_met_limit(struct account *account, uint32_t process, enum job_limit limit,
                       uint64_t amount);

/* It has died of `signal`, or if that is 0 exited with `status`. */
void account_ended(struct account *account, uint32_t process, int status, int signal);

/* Words for the job's record. */
void account_note(struct account *account, const char *words);

void account_clean(struct account *account, uint64_t log_bytes);

#endif
