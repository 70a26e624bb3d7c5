/* Which file a command's first word stands for. */
#include "jobs/protocol/program.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

void program_find(const char *name, char *path)
{
    const char *directories = strchr(name, '/') == NULL ? getenv("PATH") : NULL;
    while (directories != NULL && *directories != '\0') {
        int length = (int)strcspn(directories, ":");
        snprintf(path, PATH_MAX, "%.*s/%s", length, directories, name);
        if (length > 0 && is_program(path))
            return;
        directories += length + (directories[length] == ':');
    }
    snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') == NULL ? "./" : "", name);
}
