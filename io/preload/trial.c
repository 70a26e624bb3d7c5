/* Hints that "ringctl io tune" is trying. They come in a variable, since the nodes may share no
 * directory, and ROMIO reads them as it would the file that they may become. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "io/model/trial.h"

__attribute__((constructor)) static void offer_hints(void)
{
    const char *hints = getenv(IO_TRIAL_VARIABLE);
    int fd = hints == NULL ? -1 : memfd_create("romio-hints", MFD_CLOEXEC);
    if (fd < 0)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    dprintf(fd, "%s", hints);
    setenv("ROMIO_HINTS", path, 1);
}
