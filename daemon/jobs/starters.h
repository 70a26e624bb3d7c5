/* The processes that fork agents and coordinators: jobs/starter/main.c. One is kept only while jobs
 * are being started. With job_user = "submitter" each account has its own, by way of
 * jobs/launcher/. */
#ifndef DAEMON_JOBS_STARTERS_H
#define DAEMON_JOBS_STARTERS_H

#include <sys/queue.h>

#include "jobs/protocol/fields.h"
#include <jansson.h>

#include "lib/base/account.h"
#include "lib/base/error.h"

struct starters {
    /* Set by the owner. */
    bool by_account;
    const char *state_dir; /* absolute */
    const char *group;     /* the socket's */

    LIST_HEAD(, starter) all;
    json_t *refused; /* by name: the accounts whose last starter the launcher refused */
};

/* Returns 0 if they can be had, or -1 with an error. */
int starters_check(const struct starters *starters, struct error *error);

/* Have a process started from these fields, with those of the descriptors that are not -1. One that
 * is `apart` gets a starter, and so a unit, of its own. Returns 0, or -1 with an error. */
int starters_ask(struct starters *starters, const struct account_name *account, bool apart,
                 struct bytes *fields, const int fds[2], struct error *error);

/* Call it each beat; and with UINT64_MAX at the end. */
void starters_tick(struct starters *starters, uint64_t now_ms);

#endif
