/* A real accept and connect between two children, whose PMI server is the calling process. */
#include "mpi/probe.h"

#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/text.h"
#include "node/pmi.h"

#define SERVICE "probe"

enum {
    TIMEOUT_S = 15,
    FIELD_SIZE = 64,
    GREETING = 7470,
};

enum role {
    ACCEPTOR,
    CONNECTOR,
    ROLE_COUNT,
};

/* In memory that parent and child share. */
struct end {
    pid_t pid;
    FILE *requests; /* the parent's side of the PMI socket */
    struct pmi pmi;
    const char *volatile call; /* the one that the child is in */
    volatile bool passed;
};

static void library_field(const char *label, char value[FIELD_SIZE])
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(text, &length);
    const char *found = strstr(text, label);
    if (!found || sscanf(found + strlen(label), " %63[^\n]", value) != 1)
        text_copy(value, FIELD_SIZE, "?");
}

void probe_describe(char *text, size_t size)
{
    char version[FIELD_SIZE];
    char device[FIELD_SIZE];
    library_field("MPICH Version:", version);
    library_field("MPICH Device:", device);
    snprintf(text, size, "MPICH %s (%s)", version, device);
}

bool probe_is_needed(void)
{
    char version[FIELD_SIZE];
    char device[FIELD_SIZE];
    library_field("MPICH Version:", version);
    library_field("MPICH Device:", device);
    bool release = version[strspn(version, "0123456789.")] == '\0';
    return !release || strverscmp(version, "5.0.2") < 0 || strncmp(device, "ch4:", 4) != 0 ||
           !strstr(device, "ofi");
}

/* An MPI error aborts the child, and leaves the call's name for the parent. */
#define CALL(end, function, ...) ((end)->call = #function, function(__VA_ARGS__))

static void play(struct end *end, enum role role)
{
    int level = MPI_THREAD_SINGLE;
    CALL(end, MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (level != MPI_THREAD_MULTIPLE)
        return;
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm link = MPI_COMM_NULL;
    if (role == ACCEPTOR) {
        CALL(end, MPI_Open_port, MPI_INFO_NULL, port);
        CALL(end, MPI_Publish_name, SERVICE, MPI_INFO_NULL, port);
        CALL(end, MPI_Comm_accept, port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    } else {
        CALL(end, MPI_Lookup_name, SERVICE, MPI_INFO_NULL, port);
        CALL(end, MPI_Comm_connect, port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link);
    }
    int sent = GREETING;
    int received = 0;
    CALL(end, MPI_Sendrecv, &sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, link,
         MPI_STATUS_IGNORE);
    if (received != GREETING)
        return;
    CALL(end, MPI_Comm_disconnect, &link);
    end->passed = true;
}

static void prepare_child(int pmi_fd)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    char number[16];
    snprintf(number, sizeof number, "%d", pmi_fd);
    setenv("PMI_FD", number, true);
    setenv("PMI_RANK", "0", true);
    setenv("PMI_SIZE", "1", true);
    setenv("MPIR_CVAR_CH4_NETMOD", "ofi", true);
    setenv("FI_PROVIDER", "tcp", true);
    setenv("FI_TCP_IFACE", "lo", true);
    /* An engine has these, and they would fail a good MPICH: it has two ends here, and no retry. */
    unsetenv("FI_TCP_PORT_LOW_RANGE");
    unsetenv("FI_TCP_PORT_HIGH_RANGE");
    unsetenv("MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY");
}

static int start(struct end *end, enum role role, struct error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return error_set(error, "no child can be started: %s", strerror(errno));
    end->call = "starting";
    end->requests = fdopen(pair[0], "r");
    pid_t pid = end->requests ? fork() : -1;
    if (pid == 0) {
        prepare_child(pair[1]);
        play(end, role);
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

static int serve(struct end ends[ROLE_COUNT], struct error *error)
{
    uint64_t deadline_ms = clock_deadline_ms(TIMEOUT_S * 1000);
    while (!ends[ACCEPTOR].passed || !ends[CONNECTOR].passed) {
        json_object_update(ends[CONNECTOR].pmi.ports, ends[ACCEPTOR].pmi.ports);
        bool published = json_object_size(ends[CONNECTOR].pmi.ports) > 0;
        if (published && ends[CONNECTOR].pid == 0 && start(&ends[CONNECTOR], CONNECTOR, error) != 0)
            return -1;
        struct pollfd polled[ROLE_COUNT];
        for (unsigned role = 0; role < ROLE_COUNT; role++) {
            bool busy = ends[role].pid != 0 && !ends[role].passed;
            polled[role] = (struct pollfd){ busy ? fileno(ends[role].requests) : -1, POLLIN, 0 };
        }
        if (polled[ACCEPTOR].fd < 0 && polled[CONNECTOR].fd < 0)
            break;
        if (poll(polled, ROLE_COUNT, clock_left_ms(deadline_ms)) == 0)
            return error_set(error, "it hangs in %s",
                             ends[ends[ACCEPTOR].passed ? CONNECTOR : ACCEPTOR].call);
        for (unsigned role = 0; role < ROLE_COUNT; role++) {
            if (polled[role].revents != 0 && !answer(&ends[role]) && !ends[role].passed)
                return error_set(error, "it fails in %s", ends[role].call);
        }
    }
    return 0;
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
    size_t size = ROLE_COUNT * sizeof(struct end);
    struct end *ends = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (ends == MAP_FAILED)
        return error_set(error, "cannot try MPICH: %s", strerror(errno));
    pmi_open(&ends[ACCEPTOR].pmi, "acceptor");
    pmi_open(&ends[CONNECTOR].pmi, "connector");
    int result = start(&ends[ACCEPTOR], ACCEPTOR, error) == 0 ? serve(ends, error) : -1;
    finish(&ends[ACCEPTOR]);
    finish(&ends[CONNECTOR]);
    munmap(ends, size);
    if (result == 0)
        return 0;
    char library[3 * FIELD_SIZE];
    probe_describe(library, sizeof library);
    return error_wrap(error, "%s cannot accept and connect", library);
}
