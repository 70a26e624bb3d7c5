/* A job that takes every task that it can get, ignores SIGTERM, and keeps changing its session. It
 * is for a cgroup that bounds it; and it ends by itself after a minute. */
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    ATTEMPTS = 600,
    LIFE_S = 60,
    PAUSE_US = 100000,
};

int main(void)
{
    signal(SIGTERM, SIG_IGN);
    time_t end = time(NULL) + LIFE_S;
    for (int i = 0; i < ATTEMPTS && time(NULL) < end; i++) {
        if (fork() < 0)
            usleep(PAUSE_US);
        else
            setsid();
    }
    return 0;
}
