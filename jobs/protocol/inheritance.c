/* What a job's processes inherit. */
#include "jobs/protocol/inheritance.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/base/util.h"

/* Not the number of processes, which counts all of one user's on a machine. */
static const struct resource {
    int number;
    char letter;         /* of ulimit */
    const char *setting; /* of systemd; NULL where logins commonly have more than they need */
} resources[] = {
    { RLIMIT_STACK, 's', "LimitSTACK" }, { RLIMIT_CORE, 'c', "LimitCORE" },
    { RLIMIT_AS, 'v', "LimitAS" },       { RLIMIT_DATA, 'd', "LimitDATA" },
    { RLIMIT_CPU, 't', "LimitCPU" },     { RLIMIT_FSIZE, 'f', "LimitFSIZE" },
    { RLIMIT_NOFILE, 'n', NULL },        { RLIMIT_MEMLOCK, 'l', NULL },
};

void inheritance_describe(struct bytes *fields)
{
    mode_t mask = umask(0);
    umask(mask);
    fields_add(fields, "umask=%u", mask);
    fields_add(fields, "nice=%d", MAX(getpriority(PRIO_PROCESS, 0), 0));
    for (const struct resource *each = resources; each < resources + COUNT_OF(resources); each++) {
        struct rlimit limit;
        if (getrlimit(each->number, &limit) == 0)
            fields_add(fields, "limit=%c%ju", each->letter,
                       limit.rlim_cur == RLIM_INFINITY ? UINTMAX_MAX : limit.rlim_cur);
    }
}

/* Set the soft limit that is wanted, and the hard one that there is. Returns false if none is. */
static bool find_limit(const struct bytes *fields, const struct resource *resource,
                       struct rlimit *limit)
{
    const char *text = fields_get(fields, "limit");
    while (text != NULL && text[0] != resource->letter)
        text = fields_next(fields, "limit", text);
    if (text == NULL || getrlimit(resource->number, limit) != 0)
        return false;
    limit->rlim_cur = MIN((rlim_t)strtoull(text + 1, NULL, 10), RLIM_INFINITY);
    return true;
}

void inheritance_apply(const struct bytes *fields)
{
    if (fields_get(fields, "umask") != NULL)
        umask((mode_t)fields_number(fields, "umask"));
    int nice = (int)fields_number(fields, "nice");
    if (nice > 0 && nice > getpriority(PRIO_PROCESS, 0))
        setpriority(PRIO_PROCESS, 0, nice);
    for (const struct resource *each = resources; each < resources + COUNT_OF(resources); each++) {
        struct rlimit limit;
        if (find_limit(fields, each, &limit))
            setrlimit(each->number,
                      &(struct rlimit){ MIN(limit.rlim_cur, limit.rlim_max), limit.rlim_max });
    }
}

bool inheritance_falls_short(const struct bytes *fields, struct error *words)
{
    for (const struct resource *each = resources; each < resources + COUNT_OF(resources); each++) {
        struct rlimit limit;
        if (each->setting != NULL && find_limit(fields, each, &limit) &&
            limit.rlim_cur > limit.rlim_max) {
            error_set(words,
                      "your \"ulimit -%c\" is above ringd's hard limit there, which the job gets "
                      "instead; raise that, as with %s= in its unit, or in limits.conf for a job "
                      "that runs as you",
                      each->letter, each->setting);
            return true;
        }
    }
    return false;
}
