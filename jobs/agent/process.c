/* A process of the job. */
#include "jobs/agent/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/alone.h"
#include "jobs/core/hostfile.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

/* Looks for an MPI program that runs alone come ever less often. */
enum {
    LOOK_MIN_MS = 10,
    LOOK_MAX_MS = 4000,
    LOOK_SHARE = 8, /* of the process's age */
};

static int fd_of(const struct process *process, int stream)
{
    return process->sources[stream] != NULL ? sd_event_source_get_io_fd(process->sources[stream])
                                            : -1;
}

static void close_stream(struct process *process, int stream)
{
    process->sources[stream] = sd_event_source_disable_unref(process->sources[stream]);
}

/* A process waits for each short answer before it asks again, so the socket always has room. */
void process_write_pmi(struct process *process, const char *line)
{
    send(fd_of(process, LAUNCH_PMI), line, strlen(line), MSG_NOSIGNAL);
}

void process_read_file(const struct process *process, const char *path, struct wire *wire)
{
    char directory[64];
    snprintf(directory, sizeof directory, "/proc/%d/cwd", process->pid);
    int base = open(directory, O_PATH | O_CLOEXEC);
    int fd = openat(base >= 0 ? base : AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *content = must(malloc(HOSTFILE_SIZE_MAX + 1));
    ssize_t size = fd >= 0 ? read(fd, content, HOSTFILE_SIZE_MAX + 1) : -1;
    wire_send(wire, FRAME(size >= 0 ? AGENT_CONTENT : AGENT_UNREADABLE, process->number,
                          .payload = size >= 0 ? frames_bytes(content, (size_t)size)
                                               : frames_text(strerror(errno))));
    free(content);
    if (fd >= 0)
        close(fd);
    if (base >= 0)
        close(base);
}

/* The coordinator ends a process that goes beyond the limits, so nothing more is read from it. */
static void take_requests(struct process *process, const char *data, size_t size)
{
    struct bytes *pending = &process->request;
    bytes_append(pending, data, size);
    for (bool welcome = true; pending->size > 0;) {
        size = pmi_request_size(pending->data, pending->size);
        if (size == 0 && pending->size > AGENT_REQUEST_MAX)
            size = pending->size;
        if (size == 0)
            return;
        welcome = account_request(process->account, process->number, pending->data, size);
        bytes_consume(pending, size);
        if (!welcome || size > AGENT_REQUEST_MAX) {
            close_stream(process, LAUNCH_PMI);
            break;
        }
    }
    bytes_clear(pending);
}

/* Returns how many bytes it relayed. */
static size_t relay(struct process *process, int stream)
{
    char data[AGENT_CHUNK_BYTES];
    ssize_t size = read(fd_of(process, stream), data, sizeof data);
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            close_stream(process, stream);
        return 0;
    }
    if (stream == LAUNCH_PMI) {
        process->look_ms = UINT64_MAX;
        take_requests(process, data, (size_t)size);
    } else {
        readers_log(process->readers, stream == LAUNCH_STDOUT ? AGENT_STDOUT : AGENT_STDERR,
                    process->index, frames_bytes(data, (size_t)size));
    }
    return (size_t)size;
}

/* Relay what a stream holds now, and no more: a child of the process may go on writing. */
static void drain(struct process *process, int stream)
{
    int left = 0;
    ioctl(fd_of(process, stream), FIONREAD, &left);
    for (size_t relayed = 1; left > 0 && relayed > 0; left -= (int)relayed)
        relayed = relay(process, stream);
}

/* Output comes first, so that an abort follows the words that explain it. */
static void drain_output(struct process *process)
{
    drain(process, LAUNCH_STDOUT);
    drain(process, LAUNCH_STDERR);
}

static int on_ready(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)fd;
    (void)ready;
    struct process *process = context;
    int stream = LAUNCH_STDOUT;
    while (process->sources[stream] != source)
        stream++;
    if (stream == LAUNCH_PMI)
        drain_output(process);
    relay(process, stream);
    return 0;
}

struct process *process_create(sd_event *loop, struct account *account, struct readers *readers,
                               uint32_t number, const struct launched *child)
{
    struct process *process = must(malloc(sizeof *process));
    *process = (struct process){ .account = account,
                                 .readers = readers,
                                 .number = number,
                                 .index = number,
                                 .pid = child->pid,
                                 .started_ms = clock_now_ms() };
    process->look_ms = child->fds[LAUNCH_PMI] < 0 ? UINT64_MAX : process->started_ms + LOOK_MIN_MS;
    for (int stream = LAUNCH_STDOUT; stream < LAUNCH_STREAMS && child->fds[stream] >= 0; stream++) {
        sd_event_add_io(loop, &process->sources[stream], child->fds[stream], EPOLLIN, on_ready,
                        process);
        sd_event_source_set_io_fd_own(must(process->sources[stream]), true);
    }
    return process;
}

uint64_t process_ask(struct process *process, const struct bytes *request)
{
    process->look_ms = UINT64_MAX;
    drain_output(process);
    account_request(process->account, process->number, request->data, request->size);
    return process->account->requests;
}

uint64_t process_step(struct process *process, uint64_t now_ms)
{
    if (process->pid == 0 || now_ms < process->look_ms)
        return process->pid == 0 ? UINT64_MAX : process->look_ms;
    uint64_t pause_ms = (now_ms - process->started_ms) / LOOK_SHARE;
    process->look_ms = now_ms + MIN(MAX(pause_ms, (uint64_t)LOOK_MIN_MS), (uint64_t)LOOK_MAX_MS);
    const struct bytes news = frames_text("cmd=ringd_alone\n");
    if (alone_is_among(process->pid))
        process_ask(process, &news);
    return process->look_ms;
}

void process_resize(const struct process *process, uint64_t size)
{
    launch_resize(fd_of(process, LAUNCH_STDOUT), size);
}

void process_pause(struct process *process, bool paused)
{
    for (int stream = LAUNCH_STDOUT; stream <= LAUNCH_STDERR; stream++) {
        if (process->sources[stream] != NULL)
            sd_event_source_set_enabled(process->sources[stream],
                                        paused ? SD_EVENT_OFF : SD_EVENT_ON);
    }
}

void process_ended(struct process *process)
{
    int wait_status = process->wait_status;
    process->pid = 0;
    drain_output(process);
    drain(process, LAUNCH_PMI);
    close_stream(process, LAUNCH_PMI);
    /* To find the end of a stream that nobody else holds, even while output waits. */
    for (int stream = LAUNCH_STDOUT; stream <= LAUNCH_STDERR; stream++)
        relay(process, stream);
    account_ended(process->account, process->number, WEXITSTATUS(wait_status),
                  WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0);
}

bool process_is_silent(const struct process *process)
{
    return process->sources[LAUNCH_STDOUT] == NULL && process->sources[LAUNCH_STDERR] == NULL;
}

void process_destroy(struct process *process)
{
    drain_output(process);
    for (int stream = 0; stream < LAUNCH_STREAMS; stream++)
        close_stream(process, stream);
    bytes_clear(&process->request);
    free(process);
}
