/* Preloaded into every MPI job: a stand-in for shm_open that keeps MPICH out of other people's
 * memory. MPICH uses whatever has its segment's name, and those of one job differ only in a number.
 *
 * Needs: that MPICH opens its segments with shm_open, under names that begin with "/mpich_".
 * If not: a colleague who makes such a file first shares the job's messages within that node. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/engine/compat/real.h"

int shm_open(const char *name, int oflag, mode_t mode)
{
    int (*real)(const char *, int, mode_t) = real_symbol("shm_open");
    int fd = real(name, oflag, mode);
    struct stat status;
    if (fd < 0 || strncmp(name, "/mpich_", strlen("/mpich_")) != 0 ||
        (fstat(fd, &status) == 0 && status.st_uid == geteuid()))
        return fd;
    close(fd);
    errno = EACCES;
    return -1;
}
