/* task DIRECTORY: one task of the scenario "sweep". It records its start in the directory,
 * with how many others its node is running, and then writes lines that no other run of it would.
 *
 * Each holds a lock on one byte of its node's file for as long as it lives. */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LINES = 3,
    LONGEST_PAUSE_US = 150000,
    FAILING_PERIOD = 50, /* every such task exits with that status */
    FAILING_STATUS = 3,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (value == NULL)
        errx(EXIT_FAILURE, "%s is not set", name);
    return value;
}

static int open_file(const char *name)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND, 0666);
    if (fd < 0)
        err(EXIT_FAILURE, "%s", name);
    return fd;
}

static int lock(int fd, int command, short type, off_t byte)
{
    return fcntl(fd, command, &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 });
}

/* Returns the first free seat, from 1. Nobody else sits down meanwhile, so all those before it
 * were taken at one moment. */
static long take_seat(void)
{
    int fd = open_file(variable("RING_NODE"));
    if (lock(fd, F_SETLKW, F_WRLCK, 0) != 0)
        err(EXIT_FAILURE, "cannot lock");
    long seat = 1;
    while (lock(fd, F_SETLK, F_WRLCK, seat) != 0)
        seat++;
    lock(fd, F_SETLK, F_UNLCK, 0);
    return seat;
}

int main(int argc, char **argv)
{
    if (argc != 2 || chdir(argv[1]) != 0)
        errx(2, "give a directory");
    const char *task = variable("RING_TASK"), *line = getenv("RING_LINE");
    char run[NAME_MAX];
    snprintf(run, sizeof run, "%s %s %s %08x", task, variable("RING_ATTEMPT"),
             variable("RING_NODE"), arc4random());
    dprintf(open_file("starts"), "%s %s %ld\n", variable("RING_JOB"), run, take_seat());
    dprintf(STDERR_FILENO, "task %s\n", run);
    for (int number = 0; number < LINES; number++) {
        dprintf(STDOUT_FILENO, "task %s %d %s\n", run, number, line != NULL ? line : "-");
        if (access("hurry", F_OK) != 0)
            usleep(arc4random_uniform(LONGEST_PAUSE_US));
    }
    return strtol(task, NULL, 10) % FAILING_PERIOD == 0 ? FAILING_STATUS : EXIT_SUCCESS;
}
