/* Preloaded into every MPI job, so that a rank that waits gives up its core while others want it,
 * and only then.
 *
 * Both MPIs decide at their start whether to yield, but a node is overbooked now and not later, and
 * by any user's work. So they are always told to yield, and this decides whether that happens. It
 * asks the kernel, which knows of every process: a thread that is preempted again and again shares
 * its core.
 *
 * Needs: that MPI is a shared library, and calls sched_yield() when a poll finds nothing.
 * If not: a static program always yields, which slows its polls; and one that never calls it spins
 * through its whole time slice, so a reduction on an overbooked node takes milliseconds. */
#include <dlfcn.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    CALLS_A_CLOCK = 64, /* even the clock costs a tenth of a message in shared memory */
    LOOK_US = 10000,
    SLICE_MAX_US = 12000,  /* for which a thread runs on a shared core, before it is preempted */
    LOOKS_IN_A_ROW = 4,    /* so that a daemon's heartbeat does not count */
    OWN_CORE_PERCENT = 90, /* of the time; kernel threads preempt often, but take little */
    OVERBOOKED_US = 500000,
    TURN_US = 4, /* a call that takes longer, or comes later, has let work be done */
    SPIN_US = 30,
    CALLERS_MAX = 31,
};

struct caller {
    const void *address;
    bool is_mpi;
};

/* Preloaded libraries may use the quickest kind of thread-local storage. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    struct caller callers[CALLERS_MAX];
    unsigned calls;
    uint64_t looked_us;
    uint64_t ran_us; /* these two are the thread's totals at that look */
    uint64_t preemptions;
    unsigned shared_looks;
    uint64_t overbooked_until_us; /* or 0 */
    uint64_t called_us;
    uint64_t spinning_since_us;
} thread;

static uint64_t read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

/* Open MPI's poll ends in a jump here, so the caller may be any of its parts. */
static bool is_in_mpi(const void *address)
{
    Dl_info object;
    const char *name = dladdr(address, &object) ? strrchr(object.dli_fname, '/') : NULL;
    return name != NULL && (strstr(name, "/libmpi") || strstr(name, "/libopen-pal") ||
                            strstr(name, "/libmca_") || strstr(name, "/mca_"));
}

static bool is_mpi_calling(const void *address)
{
    struct caller *caller = &thread.callers[(uintptr_t)address % CALLERS_MAX];
    if (caller->address != address)
        *caller = (struct caller){ address, is_in_mpi(address) };
    return caller->is_mpi;
}

/* A yield that another thread takes up counts as a preemption too. */
static void look(uint64_t now_us)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    uint64_t preemptions = (uint64_t)usage.ru_nivcsw;
    uint64_t ran_us = read_clock_us(CLOCK_THREAD_CPUTIME_ID);
    uint64_t run_us = ran_us - thread.ran_us;
    bool shared = (preemptions - thread.preemptions) * SLICE_MAX_US > run_us &&
                  100 * run_us < OWN_CORE_PERCENT * (now_us - thread.looked_us);
    thread.looked_us = now_us;
    thread.ran_us = ran_us;
    thread.preemptions = preemptions;
    thread.shared_looks = shared ? thread.shared_looks + 1 : 0;
    if (thread.shared_looks >= LOOKS_IN_A_ROW)
        thread.overbooked_until_us = now_us + OVERBOOKED_US;
    else if (now_us >= thread.overbooked_until_us)
        thread.overbooked_until_us = 0;
}

/* A yield may pass over threads of other sessions and cgroups, and each rank has its own. So when
 * yields have come straight back for a while, it takes the shortest sleep that there is. */
static void give_way(uint64_t now_us)
{
    if (now_us > thread.called_us + TURN_US)
        thread.spinning_since_us = now_us;
    thread.called_us = now_us;
    if (now_us < thread.spinning_since_us + SPIN_US)
        syscall(SYS_sched_yield);
    else
        syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 1 }, NULL);
}

int sched_yield(void)
{
    if (!is_mpi_calling(__builtin_return_address(0)))
        return (int)syscall(SYS_sched_yield);
    if (thread.overbooked_until_us == 0 && ++thread.calls % CALLS_A_CLOCK != 0)
        return 0;
    uint64_t now_us = read_clock_us(CLOCK_MONOTONIC);
    if (now_us >= thread.looked_us + LOOK_US)
        look(now_us);
    if (thread.overbooked_until_us != 0)
        give_way(now_us);
    return 0;
}
