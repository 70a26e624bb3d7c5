/* Real accepts and connects among three children, whose PMI server is the calling process. One link
 * would not tell: MPICH 4.0.2 with ch4:ofi can make one, and yet fails in a ring. */
#include "daemon/engine/probe.h"

#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/engine/compat/environment.h"
#include "daemon/engine/compat/gate.h"
#include "daemon/engine/compat/loopback.h"
#include "daemon/engine/compat/version.h"
#include "daemon/engine/pmi.h"
#include "lib/base/clock.h"

#define SERVICE "probe"

enum {
    TIMEOUT_S = 25,
    GREETING = 7470,
    FRAME_COUNT = 32, /* each way before any is received, as a link's credits allow */
};

/* The first end accepts, and the others connect. */
enum {
    ACCEPTOR,
    END_COUNT = 3,
};

/* In memory that parent and child share. */
struct end {
    pid_t pid;
    FILE *requests; /* the parent's side of the PMI socket */
    struct pmi pmi;
    const char *volatile call; /* the one that the child is in */
    volatile bool passed;
};

/* An MPI error aborts the child, and leaves the call's name for the parent. */
#define CALL(end, function, ...) ((end)->call = #function, function(__VA_ARGS__))

static bool greet(struct end *end, MPI_Comm link)
{
    int sent = GREETING;
    int received = 0;
    CALL(end, MPI_Sendrecv, &sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, link,
         MPI_STATUS_IGNORE);
    return received == GREETING;
}

static void fill_frame(unsigned char frame[ENVIRONMENT_INJECT_BYTES], unsigned number)
{
    for (unsigned i = 0; i < ENVIRONMENT_INJECT_BYTES; i++)
        frame[i] = (unsigned char)(number + i % 251);
}

/* An engine never waits for a send, and reuses its buffer at once. */
static bool send_frames(struct end *end, MPI_Comm link)
{
    static unsigned char frame[ENVIRONMENT_INJECT_BYTES];
    for (unsigned i = 0; i < FRAME_COUNT; i++) {
        fill_frame(frame, i);
        MPI_Request request;
        int copied = 0;
        CALL(end, MPI_Isend, frame, sizeof frame, MPI_BYTE, 0, 0, link, &request);
        MPI_Test(&request, &copied, MPI_STATUS_IGNORE);
        end->call = "sending a full frame without waiting for its receiver";
        if (!copied)
            return false;
    }
    return true;
}

static bool receive_frames(struct end *end, MPI_Comm link)
{
    static unsigned char frame[ENVIRONMENT_INJECT_BYTES];
    static unsigned char expected[ENVIRONMENT_INJECT_BYTES];
    end->call = "receiving a full frame intact";
    for (unsigned i = 0; i < FRAME_COUNT; i++) {
        fill_frame(expected, i);
        MPI_Recv(frame, sizeof frame, MPI_BYTE, 0, 0, link, MPI_STATUS_IGNORE);
        if (memcmp(frame, expected, sizeof frame) != 0)
            return false;
    }
    return true;
}

/* The second greeting keeps each end there until the other has all its frames. */
static bool try_link(struct end *end, MPI_Comm link)
{
    if (!greet(end, link) || !send_frames(end, link) || !receive_frames(end, link) ||
        !greet(end, link))
        return false;
    end->call = "keeping to the gate that shuts strangers out";
    return !gate_was_bypassed();
}

static bool play(struct end *end, bool accepts)
{
    static const _Atomic uint64_t pass = GREETING;
    gate_open(&pass);
    int level = MPI_THREAD_SINGLE;
    CALL(end, MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (level != MPI_THREAD_MULTIPLE)
        return false;
    MPI_Info timeout = MPI_INFO_NULL;
    MPI_Info_create(&timeout);
    MPI_Info_set(timeout, "timeout", "60"); /* as engines give one; the parent's comes first */
    char port[MPI_MAX_PORT_NAME];
    if (accepts) {
        CALL(end, MPI_Open_port, MPI_INFO_NULL, port);
        CALL(end, MPI_Publish_name, SERVICE, MPI_INFO_NULL, port);
    } else {
        CALL(end, MPI_Lookup_name, SERVICE, MPI_INFO_NULL, port);
    }
    MPI_Comm links[END_COUNT - 1];
    unsigned count = accepts ? END_COUNT - 1 : 1;
    for (unsigned i = 0; i < count; i++) {
        if (accepts)
            CALL(end, MPI_Comm_accept, port, timeout, 0, MPI_COMM_SELF, &links[i]);
        else
            CALL(end, MPI_Comm_connect, port, timeout, 0, MPI_COMM_SELF, &links[i]);
        if (!try_link(end, links[i]))
            return false;
    }
    for (unsigned i = 0; i < count; i++)
        CALL(end, MPI_Comm_disconnect, &links[i]);
    return true;
}

static void prepare_child(int pmi_fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    loopback_choose(pmi_fd);
}

static int start(struct end *end, bool accepts, struct error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return error_set(error, "no child can be started: %s", strerror(errno));
    end->call = "starting";
    end->requests = fdopen(pair[0], "r");
    pid_t pid = end->requests ? fork() : -1;
    if (pid == 0) {
        prepare_child(pair[1]);
        end->passed = play(end, accepts);
        _exit(0);
    }
    int result = pid < 0 ? error_set(error, "no child can be started: %s", strerror(errno)) : 0;
    end->pid = pid;
    close(pair[1]);
    return result;
}

/* A child writes a whole line and awaits the answer. Returns false once it has ended or aborted. */
static bool answer(struct end *end)
{
    char line[PMI_LINE_MAX];
    char reply[PMI_LINE_MAX];
    if (!fgets(line, sizeof line, end->requests))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return pmi_answer(&end->pmi, line, reply) &&
           send(fileno(end->requests), reply, strlen(reply), MSG_NOSIGNAL) > 0;
}

/* Each of the others starts once the port is published. */
static int start_connectors(struct end ends[END_COUNT], struct error *error)
{
    json_t *published = ends[ACCEPTOR].pmi.ports;
    for (unsigned i = ACCEPTOR + 1; i < END_COUNT && json_object_size(published) > 0; i++) {
        json_object_update(ends[i].pmi.ports, published);
        if (ends[i].pid == 0 && start(&ends[i], false, error) != 0)
            return -1;
    }
    return 0;
}

static int serve(struct end ends[END_COUNT], struct error *error)
{
    uint64_t deadline_ms = clock_deadline_ms(TIMEOUT_S * 1000);
    while (start_connectors(ends, error) == 0) {
        struct pollfd polled[END_COUNT];
        const struct end *first_busy = NULL;
        for (unsigned i = 0; i < END_COUNT; i++) {
            bool busy = ends[i].pid != 0 && !ends[i].passed;
            polled[i] = (struct pollfd){ busy ? fileno(ends[i].requests) : -1, POLLIN, 0 };
            if (busy && !first_busy)
                first_busy = &ends[i];
        }
        if (!first_busy)
            return 0;
        if (poll(polled, END_COUNT, clock_left_ms(deadline_ms)) == 0)
            return error_set(error, "it hangs in %s", first_busy->call);
        for (unsigned i = 0; i < END_COUNT; i++) {
            if (polled[i].revents != 0 && !answer(&ends[i]) && !ends[i].passed)
                return error_set(error, "it fails in %s", ends[i].call);
        }
    }
    return -1;
}

static void finish(struct end *end)
{
    if (end->pid > 0) {
        kill(end->pid, SIGKILL);
        waitpid(end->pid, NULL, 0);
    }
    if (end->requests)
        fclose(end->requests);
    pmi_close(&end->pmi);
}

int probe_run(struct error *error)
{
    size_t size = END_COUNT * sizeof(struct end);
    struct end *ends = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ends == MAP_FAILED)
        return error_set(error, "cannot try MPICH: %s", strerror(errno));
    static const char *const names[END_COUNT] = { "acceptor", "first", "second" };
    for (unsigned i = 0; i < END_COUNT; i++)
        pmi_open(&ends[i].pmi, names[i]);
    int result = start(&ends[ACCEPTOR], true, error) == 0 ? serve(ends, error) : -1;
    for (unsigned i = 0; i < END_COUNT; i++)
        finish(&ends[i]);
    munmap(ends, size);
    if (result == 0)
        return 0;
    char library[192];
    version_describe(library, sizeof library);
    return error_wrap(error, "%s cannot accept and connect", library);
}
