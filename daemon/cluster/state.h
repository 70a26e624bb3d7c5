/* The state file: who this node is, and what it has promised the ring. */
#ifndef DAEMON_CLUSTER_STATE_H
#define DAEMON_CLUSTER_STATE_H

#include "daemon/core/membership/membership.h"
#include "lib/base/error.h"

enum {
    STATE_FORMAT = 1,
};

struct identity {
    uint64_t id; /* 0 if nothing is saved */
    uint64_t incarnation;
    char name[NODE_NAME_SIZE];
    bool departed; /* it left or was evicted, and waits to be joined again */
    bool joining;  /* it has asked for admission, and a ring may count it as a member */
};

/* A ring that never had a second node is not worth keeping against the user's wish. */
static inline bool state_has_had_company(const struct saved_state *saved)
{
    return saved->view && (saved->view->next_rank > 1 || saved->accepted);
}

/* Make the directory if need be, and lock it against other daemons until this process ends. */
int state_lock(const char *directory, struct error *error);

/* Zeroes both if there is no file. A file that cannot be trusted is an error, never a
 * fresh start. */
int state_load(const char *directory, struct identity *identity, struct saved_state *saved,
               struct error *error);

/* The same, from the file's text. */
int state_parse(const char *text, size_t size, struct identity *identity, struct saved_state *saved,
                struct error *error);

/* The file's text, to be freed. */
char *state_format(const struct identity *identity, const struct saved_state *saved);

/* Write that text, and wait for the disk. Returns 0, or -1 with an error and errno. */
int state_write(const char *directory, const char *text, struct error *error);

/* Both. */
int state_save(const char *directory, const struct identity *identity,
               const struct saved_state *saved, struct error *error);

#endif
