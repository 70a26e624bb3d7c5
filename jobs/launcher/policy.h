/* Whom the launcher may become. */
#ifndef JOBS_LAUNCHER_POLICY_H
#define JOBS_LAUNCHER_POLICY_H

#include <limits.h>
#include <sys/types.h>

#include "lib/base/account.h"
#include "lib/base/error.h"

enum {
    POLICY_GROUPS_MAX = 1024,
};

struct identity {
    struct account_name name;
    uid_t uid;
    gid_t gid;
    gid_t groups[POLICY_GROUPS_MAX];
    int group_count;
    char home[PATH_MAX];
};

/* Take the daemon's request. Returns 0 if that names an account of this machine which is in
 * `group`, and is not root; or else -1, with words for its user. */
int policy_admit(const char *request, size_t size, const char *group, struct identity *identity,
                 struct error *refusal);

#endif
