/* A hostfile on disk. */
#include "jobs/protocol/hostfile_path.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int hostfile_read(const char *path, struct hostfile *out, struct error *error)
{
    *out = (struct hostfile){ 0 };
    FILE *in = fopen(path, "re");
    char *text = in != NULL ? malloc(HOSTFILE_SIZE_MAX + 1) : NULL;
    size_t size = text != NULL ? fread(text, 1, HOSTFILE_SIZE_MAX + 1, in) : 0;
    int result = text != NULL && !ferror(in)
                     ? hostfile_parse(path, text, size, out, error)
                     : error_set(error, "%s: cannot read the hostfile: %s", path, strerror(errno));
    free(text);
    if (in != NULL)
        fclose(in);
    return result;
}

int placement_by_path(const struct ring_members *members, const char *path, size_t count,
                      struct placement *out, struct error *error)
{
    *out = (struct placement){ 0 };
    struct hostfile file;
    if (hostfile_read(path, &file, error) < 0)
        return -1;
    int result = placement_by_hostfile(members, &file, count, out, error);
    hostfile_clear(&file);
    return result;
}
