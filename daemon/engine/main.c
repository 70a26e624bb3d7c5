/* ringd-engine: the only process of the daemon that calls MPI. The supervisor starts it with the
 * descriptors in contract.h and the name to publish, and ends it with SIGKILL. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/engine/compat/environment.h"
#include "daemon/engine/compat/gate.h"
#include "daemon/engine/compat/listener.h"
#include "daemon/engine/compat/patience.h"
#include "daemon/engine/compat/sleeper.h"
#include "daemon/engine/compat/version.h"
#include "daemon/engine/probe.h"
#include "daemon/engine/worker.h"

static_assert((int)ENGINE_FD_PMI == ENVIRONMENT_PMI_FD, "MPICH is told where its PMI server is");
static_assert((int)FRAME_BYTES <= ENVIRONMENT_INJECT_BYTES, "libfabric copies every frame");

static void *map(int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    void *memory = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static int fail(int status, const char *reason)
{
    fprintf(stderr, "ringd-engine: %s\n", reason);
    return status;
}

int main(int argc, char **argv)
{
    struct engine_shared *shared = argc == 2 ? map(ENGINE_FD_SHARED) : NULL;
    void *store = shared ? map(ENGINE_FD_STORE) : NULL;
    if (!store)
        return fail(2, "only ringd starts this program");
    static struct memory memory;
    memory.ledger = (struct ledger *)(void *)shared->ledger;
    store_attach(&memory.store, store);

    /* If the supervisor is gone already, MPI_Init fails for want of its PMI server. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    rlim_t descriptors = GATE_DESCRIPTORS_MAX + STORE_SLOTS_MAX; /* each slot has a bell */
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ descriptors, descriptors });

    struct error error;
    /* Every time, since the library may have been replaced while the daemon ran. */
    if (version_check_libfabric(&error) != 0)
        return fail(ENGINE_EXIT_UNFIT, error.text);
    if (!getenv(ENGINE_PROVEN_VARIABLE) && !version_is_known_to_work() && probe_run(&error) != 0)
        return fail(ENGINE_EXIT_UNFIT, error.text);

    gate_open(&shared->pass);
    int level = MPI_THREAD_SINGLE;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    if (level != MPI_THREAD_MULTIPLE)
        return fail(ENGINE_EXIT_UNFIT, "this MPICH lacks MPI_THREAD_MULTIPLE");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (!patience_init())
        return fail(ENGINE_EXIT_UNFIT, "this MPICH lacks ch4:ofi");

    static struct acceptor acceptor;
    if (!acceptor_start(&acceptor, argv[1]))
        return fail(ENGINE_EXIT_UNFIT, acceptor.job.failure);
    struct engine_report ready = { .type = REPORT_READY };
    int sleeper_fd = sleeper_open(ENGINE_FD_DOORBELL);
    if (sleeper_fd < 0 || !listener_address(ready.text, sizeof ready.text))
        return fail(ENGINE_EXIT_UNFIT, "this MPICH does not use libfabric's tcp provider");
    worker_report(ready);
    worker_run(shared, &memory, &acceptor, sleeper_fd);
}
