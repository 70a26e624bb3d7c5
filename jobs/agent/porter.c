/* A child of the agent that copies files. */
#include "jobs/agent/porter.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jobs/protocol/content.h"

enum {
    RESULT_FD = 3,
};

static void on_frame(void *context, const struct frame *frame)
{
    struct porter *porter = context;
    json_decref(porter->result);
    porter->result = frames_to_json(frame);
}

static void on_closed(void *context)
{
    struct porter *porter = context;
    json_t *result = porter->result;
    porter->result = NULL;
    porter->done(porter->context, result);
    json_decref(result);
}

/* It must not keep the agent's connections, or its processes' streams, open. */
static _Noreturn void run(const struct porter *porter, json_t *(*errand)(void *context), int fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "ringd-porter");
    dup2(fd, RESULT_FD);
    close_range(RESULT_FD + 1, ~0U, 0);
    struct bytes frame = { 0 };
    frames_append(&frame, FRAME(AGENT_REPLY, .payload = frames_from_json(errand(porter->context))));
    _exit(content_write(RESULT_FD, frame.data, frame.size) < 0);
}

bool porter_send(struct porter *porter, json_t *(*errand)(void *context))
{
    static const struct wire_events events = { on_frame, on_closed };
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        run(porter, errand, ends[1]);
    int failure = errno;
    close(ends[1]);
    if (pid > 0)
        wire_open(&porter->wire, porter->loop, ends[0], &events, porter);
    else
        close(ends[0]);
    errno = failure;
    return pid > 0;
}

void porter_forget(struct porter *porter)
{
    wire_close(&porter->wire);
    json_decref(porter->result);
    porter->result = NULL;
}
