/* A site's directories in memory. */
#include "jobs/agent/den.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"

static void spell(char path[PATH_MAX], const char *kind, const char *site, const char *ending)
{
    const char *parent = getenv("RINGD_DENS");
    snprintf(path, PATH_MAX, "%s/ringd-%s-%s.%s", parent != NULL ? parent : "/dev/shm", kind, site,
             ending);
}

int den_make(char path[PATH_MAX], const char *kind, const char *site)
{
    spell(path, kind, site, "XXXXXX");
    return mkdtemp(path) != NULL ? 0 : -1;
}

void den_remove_all(const char *site)
{
    char pattern[PATH_MAX];
    spell(pattern, "*", site, "??????");
    glob_t found = { 0 };
    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (lstat(found.gl_pathv[i], &status) == 0 && status.st_uid == geteuid())
            file_remove_tree(found.gl_pathv[i]);
    }
    globfree(&found);
}
