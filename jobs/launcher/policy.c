/* Whom the launcher may become. */
#include "jobs/launcher/policy.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "lib/base/text.h"

static bool is_in(const struct identity *identity, const char *name)
{
    const struct group *group = getgrnam(name);
    for (int i = 0; group != NULL && i < identity->group_count; i++) {
        if (identity->groups[i] == group->gr_gid)
            return true;
    }
    return false;
}

int policy_admit(const char *request, size_t size, const char *group, struct identity *identity,
                 struct error *refusal)
{
    if (!account_is_name(request, size))
        return error_set(refusal, "the job's user has no name that an account here could have; "
                                  "start it from an account that has one");
    *identity = (struct identity){ .group_count = POLICY_GROUPS_MAX };
    memcpy(identity->name.text, request, size);
    const char *name = identity->name.text;

    /* A directory may find "ANN" for "ann", and the daemons would take those for two. */
    const struct passwd *user = getpwnam(name);
    if (user == NULL || strcmp(user->pw_name, name) != 0)
        return error_set(refusal,
                         "there is no account %s there; as root, run \"useradd -m -G %s %s\"", name,
                         group, name);
    if (user->pw_uid == 0 || user->pw_uid == (uid_t)-1 || user->pw_gid == (gid_t)-1)
        return error_set(refusal, "the account %s is root there, as which no job runs; use another",
                         name);
    identity->uid = user->pw_uid;
    identity->gid = user->pw_gid;
    text_copy(identity->home, sizeof identity->home, user->pw_dir);
    if (getgrouplist(name, identity->gid, identity->groups, &identity->group_count) < 0)
        return error_set(refusal, "the account %s is in over %d groups there; take it out of some",
                         name, POLICY_GROUPS_MAX);
    if (!is_in(identity, group))
        return error_set(refusal,
                         "the account %s is not in the group %s there; as root, run \"usermod -aG "
                         "%s %s\"",
                         name, group, group, name);
    return 0;
}
