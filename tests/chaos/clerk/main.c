/* The registry's clients on one host, which outlive its daemons and print all that happens.
 *
 *     clerk work SOCKET NAME SEED PERIOD_MS
 *     clerk hold LOCK DURATION_MS
 *
 * When its standard input ends, a working clerk finishes its calls, says so, and only watches. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clerk.h"

static unsigned number(const char *text)
{
    return (unsigned)strtoul(text, NULL, 10);
}

static pthread_t start(void *(*run)(void *), struct clerk *clerk)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, clerk) != 0)
        errx(1, "cannot start a thread");
    return thread;
}

static int work(struct clerk *clerk)
{
    pthread_t watcher = start(calls_watch, clerk), caller = start(calls_make, clerk);
    start(locks_take_briefly, clerk);
    start(locks_take_for_long, clerk);
    char ignored;
    while (read(STDIN_FILENO, &ignored, 1) > 0)
        continue;
    clerk->hushed = true;
    pthread_join(caller, NULL);
    line_begin("hushed");
    line_end();
    return pthread_join(watcher, NULL);
}

int main(int argc, char **argv)
{
    static char longest_line[1 << 22];
    setvbuf(stdout, longest_line, _IOFBF, sizeof longest_line);
    if (argc == 4 && strcmp(argv[1], "hold") == 0)
        return locks_hold(argv[2], number(argv[3]));
    if (argc == 6 && strcmp(argv[1], "work") == 0)
        return work(&(struct clerk){ argv[2], argv[3], number(argv[4]), number(argv[5]), false });
    errx(2, "usage: work SOCKET NAME SEED PERIOD_MS | hold LOCK DURATION_MS");
}
