/* What this process has run out of. */
#include "daemon/shortage.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/warnings.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    RING_RESERVE = 48, /* descriptors, and two more for each node */
    CLIENT_RESERVE = 16,
    REMEMBERED_MS = 2000,
};

static unsigned node_count;

/* The kernel gives out the lowest free number, so all below that one are in use. Returns 0 or an
 * errno value. */
static int try_descriptor(enum claim claim)
{
    struct rlimit limit;
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0)
        return errno;
    close(fd);
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t reserve = MIN(RING_RESERVE + 2 * (rlim_t)node_count, limit.rlim_cur / 2) +
                     (claim == CLAIM_WORK ? MIN(CLIENT_RESERVE, limit.rlim_cur / 8) : 0);
    return (rlim_t)fd + reserve < limit.rlim_cur ? 0 : EMFILE;
}

static int try_work_descriptor(void)
{
    return try_descriptor(CLAIM_WORK);
}

static void *do_nothing(void *context)
{
    return context;
}

static int try_task(void)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, do_nothing, NULL);
    if (failure == 0)
        pthread_detach(thread);
    return failure;
}

static struct shortage {
    int failure;
    int (*try_again)(void); /* without one, it is over when nothing has failed for a while */
    const char *words;
    uint64_t until_ms; /* 0 while there is none */
} shortages[] = {
    { EMFILE, try_work_descriptor,
      "ringd is out of file descriptors, and takes no new work; close some clients, or raise its "
      "limit (LimitNOFILE, or ulimit -n)",
      0 },
    { ENFILE, try_work_descriptor,
      "the machine is out of open files; end what holds them, or raise the sysctl fs.file-max", 0 },
    { EAGAIN, try_task,
      "ringd is out of tasks, and can start no process; end the job that has used them up, or "
      "raise the limit (TasksMax, or ulimit -u)",
      0 },
    { ENOMEM, NULL,
      "the kernel has no memory for ringd; end what uses it up, or raise the limit (MemoryMax)",
      0 },
    { ENOSPC, NULL,
      "ringd's user is out of epoll watches; raise the sysctl fs.epoll.max_user_watches", 0 },
};

const char *shortage_note(int failure)
{
    for (size_t i = 0; i < COUNT_OF(shortages); i++) {
        if (shortages[i].failure == (failure == ENOBUFS ? ENOMEM : failure)) {
            shortages[i].until_ms = clock_now_ms() + REMEMBERED_MS;
            return shortages[i].words;
        }
    }
    return NULL;
}

const char *shortage_explain(int failure)
{
    const char *words = shortage_note(failure);
    return words ? words : strerror(failure);
}

int shortage_check(enum claim claim, struct error *error)
{
    int failure = try_descriptor(claim);
    return failure == 0 ? 0 : error_set(error, "%s", shortage_explain(failure));
}

bool shortage_of_tasks(void)
{
    return shortage_note(try_task()) != NULL;
}

void shortage_reserve_for(unsigned nodes)
{
    node_count = nodes;
}

void shortage_warn(json_t *warnings)
{
    for (size_t i = 0; i < COUNT_OF(shortages); i++) {
        struct shortage *shortage = &shortages[i];
        if (shortage->until_ms != 0 && clock_now_ms() >= shortage->until_ms) {
            shortage->until_ms = 0;
            if (shortage->try_again)
                shortage_note(shortage->try_again());
        }
        if (shortage->until_ms != 0)
            warnings_add(warnings, WARNING_NO_RESOURCE, "%s", shortage->words);
    }
}
