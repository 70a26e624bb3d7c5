/* Spotting an MPI program that runs alone. */
#include "jobs/agent/alone.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/agent/family.h"
#include "lib/base/util.h"

enum {
    PROCESSES_MAX = 64, /* of one look */
};

static const struct library {
    const char *name;
    const char *variable; /* by which it finds the job; NULL if it cannot */
} libraries[] = {
    { "/libmpi.so.12", "PMI_FD=" },
    { "/libmpich.so.12", "PMI_FD=" },
    { "/libmpi.so.40", "PMIX_NAMESPACE=" },
    { "/libmpi.so.20", NULL },
};

static FILE *open_file(pid_t pid, const char *name)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, pid, name);
    return fopen(path, "re");
}

/* Whether one of a file's items has this text in it. */
static bool mentions(pid_t pid, const char *name, int separator, const char *text)
{
    FILE *in = open_file(pid, name);
    if (in == NULL)
        return false;
    char *item = NULL;
    bool found = false;
    for (size_t capacity = 0; !found && getdelim(&item, &capacity, separator, in) > 0;)
        found = strstr(item, text) != NULL;
    free(item);
    fclose(in);
    return found;
}

static bool lacks_way_to_job(pid_t pid, const struct library *library)
{
    return (library->variable == NULL || !mentions(pid, "environ", '\0', library->variable)) &&
           mentions(pid, "maps", '\n', library->name);
}

/* Twice, since a process has no environment in the midst of an exec. */
static bool is_alone(pid_t pid)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        unsigned looks = 0;
        while (looks < 2 && lacks_way_to_job(pid, &libraries[i]))
            looks++;
        if (looks == 2)
            return true;
    }
    return false;
}

bool alone_is_among(pid_t pid)
{
    pid_t family[PROCESSES_MAX] = { pid };
    size_t count = family_add_descendants(family, 1, PROCESSES_MAX);
    for (size_t i = 0; i < count; i++) {
        if (is_alone(family[i]))
            return true;
    }
    return false;
}
