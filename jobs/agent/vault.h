/* A site's part in keeping saves and checkpoints: it offers new ones, and answers the coordinator's
 * roll calls, which jobs/coordinator/custody.h describes. */
#ifndef JOBS_AGENT_VAULT_H
#define JOBS_AGENT_VAULT_H

#include "jobs/agent/lookout.h"
#include "jobs/agent/porter.h"
#include "jobs/agent/shelf.h"

struct vault_hooks {
    void *context;
    void (*send)(void *context, const struct frame *frame); /* to the coordinator */
    /* Kill all that is left of an attempt. Returns when its first process died, or UINT64_MAX. */
    uint64_t (*clear)(void *context);
    void (*note)(void *context, struct error *words); /* for the user */
};

/* All zeros is that of a job that may not restart. */
struct vault {
    struct vault_hooks hooks;
    const struct bytes *setup;
    struct shelf shelf;
    struct lookout lookout;
    struct porter porter;
    uint64_t attempt;
    bool follows_loss; /* the attempt before it ended with the loss of a node */
    uint64_t started;  /* the latest attempt that has had a process here */
    uint64_t restored; /* and that for which the files have been put in place */
    uint64_t refused;  /* the version of the latest save that could not be kept */
    json_t *kept;

    json_t *save;       /* on offer, or NULL */
    struct wire *saver; /* that waits for its answer, or NULL */
    json_t *gathered;   /* the changes that are being copied or are on offer, or NULL */
    json_t *files;      /* on offer, or NULL */
    json_t *unfinished; /* the names of those that the last attempt left so */
    uint64_t gather_ms; /* not before */

    json_t *call; /* whose orders the porter has, or NULL */
    uint64_t failures;
    struct error failure;
    struct error trouble; /* with its own files, or "" */
};

/* These two return 0, or -1 with an error. The second comes before each process starts. */
int vault_open(struct vault *vault, sd_event *loop, const struct bytes *node,
               const struct bytes *setup, const struct vault_hooks *hooks, struct error *error);
int vault_begin(struct vault *vault, uint64_t attempt, struct error *error);

/* Once the agent's children have been killed. Removes all pieces. */
void vault_close(struct vault *vault);

static inline bool vault_is_open(const struct vault *vault)
{
    return vault->hooks.send != NULL;
}

/* Whether the job has kept any checkpoint file. */
static inline bool vault_has_files(const struct vault *vault)
{
    return json_object_size(json_object_get(vault->kept, "files")) > 0;
}

/* Take an AGENT_CALL from the coordinator. */
void vault_answer(struct vault *vault, const struct frame *frame);

/* Take an AGENT_SAVE or AGENT_PIECE from anyone. Returns false for any other frame. */
bool vault_serve(struct vault *vault, struct wire *wire, const struct frame *frame);

/* That connection has closed. */
void vault_forget(struct vault *vault, const struct wire *wire);

/* Returns when to call again. */
uint64_t vault_step(struct vault *vault, uint64_t now_ms);

#endif
