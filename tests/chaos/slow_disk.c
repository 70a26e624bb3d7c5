/* Preloaded, this delays each fsync and fdatasync by the milliseconds that are written in the file
 * which SLOW_DISK names. With no such file, the disk is as fast as ever.
 * After each, it adds the inode and the size that is now safe to the file which SYNCED names. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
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

static int synced_fd = -1;

/* At the start, since there may be no descriptor to spare later. */
__attribute__((constructor)) static void open_record(void)
{
    const char *path = getenv("SYNCED");
    if (path)
        synced_fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
}

static int sync_slowly(long call, int fd)
{
    struct stat before;
    bool recorded = synced_fd >= 0 && fstat(fd, &before) == 0 && S_ISREG(before.st_mode);
    dawdle();
    int result = (int)syscall(call, fd);
    if (result == 0 && recorded)
        dprintf(synced_fd, "%lu %ld\n", (unsigned long)before.st_ino, (long)before.st_size);
    return result;
}

int fsync(int fd)
{
    return sync_slowly(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_slowly(SYS_fdatasync, fildes);
}
