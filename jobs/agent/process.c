/* A running process of the job, whose streams and end are relayed through the tunnel. */
#include "jobs/agent/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jobs/agent/foreign.h"
#include "jobs/core/hostfile.h"
#include "lib/base/alloc.h"

static const enum agent_frame frame_of_stream[LAUNCH_STREAMS] = {
    [LAUNCH_STDOUT] = AGENT_STDOUT,
    [LAUNCH_STDERR] = AGENT_STDERR,
    [LAUNCH_PMI] = AGENT_PMI,
};

static void send_text(const struct process *process, enum agent_frame type, const char *text)
{
    wire_send(process->wire, type, process->number, text, strlen(text));
}

static void close_stream(struct process *process, int stream)
{
    process->sources[stream] = sd_event_source_disable_unref(process->sources[stream]);
    if (process->child.fds[stream] >= 0)
        close(process->child.fds[stream]);
    process->child.fds[stream] = -1;
}

static void watch(struct process *process, int stream, bool wanted)
{
    if (process->sources[stream] != NULL)
        sd_event_source_set_enabled(process->sources[stream], wanted ? SD_EVENT_ON : SD_EVENT_OFF);
}

/* Input that a process no longer wants is never reported as taken, which stops its sender. */
static void write_input(struct process *process)
{
    int fd = process->child.fds[LAUNCH_STDIN];
    ssize_t written = write(fd, process->input.data, process->input.size);
    if (written > 0) {
        bytes_consume(&process->input, (size_t)written);
        struct bytes fields = { 0 };
        fields_add(&fields, "bytes=%zd", written);
        wire_send_fields(process->wire, AGENT_TAKEN, process->number, &fields);
    }
    if ((written < 0 && errno != EAGAIN) || (process->input_ended && process->input.size == 0))
        close_stream(process, LAUNCH_STDIN);
    watch(process, LAUNCH_STDIN, process->input.size > 0);
}

void process_add_input(struct process *process, const void *data, size_t size)
{
    process->input_ended |= size == 0;
    if (process->child.fds[LAUNCH_STDIN] >= 0)
        bytes_append(&process->input, data, size);
    if (process->input.size == 0)
        close_stream(process, LAUNCH_STDIN);
    watch(process, LAUNCH_STDIN, process->input.size > 0);
}

/* A process waits for each short answer before it asks again, so the socket always has room. */
void process_write_pmi(struct process *process, const struct bytes *data)
{
    send(process->child.fds[LAUNCH_PMI], data->data, data->size, MSG_NOSIGNAL);
}

void process_read_file(struct process *process, const char *path)
{
    char directory[64];
    snprintf(directory, sizeof directory, "/proc/%d/cwd", process->child.pid);
    int base = open(directory, O_PATH | O_CLOEXEC);
    int fd = openat(base >= 0 ? base : AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char *content = must(malloc(HOSTFILE_SIZE_MAX + 1));
    ssize_t size = fd >= 0 ? read(fd, content, HOSTFILE_SIZE_MAX + 1) : -1;
    if (size >= 0)
        wire_send(process->wire, AGENT_CONTENT, process->number, content, (size_t)size);
    else
        send_text(process, AGENT_UNREADABLE, strerror(errno));
    free(content);
    if (fd >= 0)
        close(fd);
    if (base >= 0)
        close(base);
}

/* Returns how many bytes it relayed. */
static size_t relay(struct process *process, int stream)
{
    char data[AGENT_CHUNK_BYTES];
    ssize_t size = read(process->child.fds[stream], data, sizeof data);
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            close_stream(process, stream);
        return 0;
    }
    char library[NAME_MAX];
    if (!process->mpi_known && stream != LAUNCH_PMI &&
        foreign_mpi_loaded(process->child.pid, library, sizeof library))
        send_text(process, AGENT_FOREIGN, library);
    process->mpi_known = true;
    wire_send(process->wire, frame_of_stream[stream], process->number, data, (size_t)size);
    return (size_t)size;
}

/* Relay what a stream holds now, and no more: a child of the process may go on writing. */
static void drain(struct process *process, int stream)
{
    int left = 0;
    ioctl(process->child.fds[stream], FIONREAD, &left);
    for (size_t relayed = 1; left > 0 && relayed > 0; left -= (int)relayed)
        relayed = relay(process, stream);
}

/* Output comes first, so that an abort follows the words that explain it. */
static void relay_pmi(struct process *process)
{
    drain(process, LAUNCH_STDOUT);
    drain(process, LAUNCH_STDERR);
    relay(process, LAUNCH_PMI);
}

static int on_ready(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)fd;
    (void)ready;
    struct process *process = context;
    if (source == process->sources[LAUNCH_STDIN])
        write_input(process);
    else if (source == process->sources[LAUNCH_PMI])
        relay_pmi(process);
    else
        relay(process, source == process->sources[LAUNCH_STDOUT] ? LAUNCH_STDOUT : LAUNCH_STDERR);
    return 0;
}

static void add_sources(struct process *process, sd_event *loop)
{
    for (int stream = 0; stream < LAUNCH_STREAMS; stream++) {
        if (process->child.fds[stream] < 0)
            continue;
        sd_event_add_io(loop, &process->sources[stream], process->child.fds[stream],
                        stream == LAUNCH_STDIN ? EPOLLOUT : EPOLLIN, on_ready, process);
        must(process->sources[stream]);
    }
    watch(process, LAUNCH_STDIN, false);
}

struct process *process_start(sd_event *loop, struct wire *wire, const struct frame *frame,
                              const char *copied)
{
    struct process *process = must(calloc(1, sizeof *process));
    struct error error;
    int status = launch_process(&frame->payload, copied, &process->child, &error);
    if (status != 0) {
        struct bytes fields = { 0 };
        fields_add(&fields, "status=%d", status);
        fields_add(&fields, "error=%s", error.text);
        wire_send_fields(wire, AGENT_ENDED, frame->process, &fields);
        free(process);
        return NULL;
    }
    process->wire = wire;
    process->number = frame->process;
    add_sources(process, loop);
    wire_send(wire, AGENT_STARTED, process->number, NULL, 0);

    char library[NAME_MAX];
    process->mpi_known = process->child.fds[LAUNCH_PMI] < 0;
    if (!process->mpi_known && foreign_mpi_linked(process->child.path, library, sizeof library))
        send_text(process, AGENT_FOREIGN, library);
    return process;
}

void process_pause(struct process *process, bool paused)
{
    watch(process, LAUNCH_STDOUT, !paused);
    watch(process, LAUNCH_STDERR, !paused);
    watch(process, LAUNCH_PMI, !paused);
}

void process_finish(struct process *process, int wait_status)
{
    for (int stream = 0; stream < LAUNCH_STREAMS; stream++) {
        if (stream != LAUNCH_STDIN)
            drain(process, stream);
        close_stream(process, stream);
    }
    struct bytes fields = { 0 };
    if (WIFSIGNALED(wait_status))
        fields_add(&fields, "signal=%d", WTERMSIG(wait_status));
    else
        fields_add(&fields, "status=%d", WEXITSTATUS(wait_status));
    wire_send_fields(process->wire, AGENT_ENDED, process->number, &fields);
    bytes_clear(&process->input);
    free(process);
}
