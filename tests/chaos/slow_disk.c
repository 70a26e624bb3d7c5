/* Preloaded, this delays each fsync and fdatasync by the milliseconds that are written in the file
 * which SLOW_DISK names. With no such file, the disk is as fast as ever. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void dawdle(void)
{
    const char *path = getenv("SLOW_DISK");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return;
    char text[16] = "";
    long delay_ms = read(fd, text, sizeof text - 1) > 0 ? strtol(text, NULL, 10) : 0;
    close(fd);
    struct timespec left = { delay_ms / 1000, delay_ms % 1000 * 1000000 };
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}

int fsync(int fd)
{
    dawdle();
    return (int)syscall(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    dawdle();
    return (int)syscall(SYS_fdatasync, fildes);
}
