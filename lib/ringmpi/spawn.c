/* MPI_Comm_spawn by hostfile, where every failure is an error that every caller gets. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/protocol/hostfile_path.h"
#include "lib/ring/registry.h"
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/fail.h"
#include "lib/ringmpi/presence.h"

/* Place the processes as `ringctl run` would, to learn their number or what is wrong. */
static int count_processes(const char *hostfile, int *count)
{
    struct presence presence = { 0 };
    struct ring_members *members = NULL;
    int result = presence_connect(&presence);
    if (!result)
        result =
            presence_check(ring_members_get(presence.client, RING_REGISTRY_TIMEOUT_MS, &members));
    if (!result) {
        struct placement placement;
        struct error error;
        if (placement_by_path(members, hostfile, (size_t)*count, &placement, &error) < 0)
            result = fail(RINGMPI_ESPAWN, "%s", error.text);
        *count = (int)placement.count;
        placement_clear(&placement);
    }
    ring_members_destroy(members);
    ring_close(presence.client);
    return result;
}

/* MPI takes the request to the launcher as lines of text. */
static bool fits_a_line(const char *text)
{
    return strlen(text) < MPI_MAX_INFO_VAL && !strchr(text, '\n');
}

static int prepare(const char *program, char *const *arguments, int *count, const char *hostfile,
                   MPI_Info *info)
{
    if (!program || !*program || !hostfile || *count < 0)
        return fail(RINGMPI_EINVAL,
                    "spawning needs a program, a hostfile and a count of 0 or more");
    bool fits = fits_a_line(program);
    for (size_t i = 0; arguments && arguments[i]; i++)
        fits = fits && fits_a_line(arguments[i]);
    /* Other launchers end the whole job over a host or program that they cannot find. */
    if (!getenv(ROSTER_ENV_JOB))
        return fail(RINGMPI_ERING, "only a job that \"ringctl run\" started can spawn on the ring");
    int result = count_processes(hostfile, count);
    if (result)
        return result;
    char path[PATH_MAX];
    if (!fits || !realpath(hostfile, path) || !fits_a_line(path))
        return fail(RINGMPI_EINVAL,
                    "the program, each argument and the hostfile's full path must be one line of "
                    "under %d bytes",
                    MPI_MAX_INFO_VAL);
    MPI_Info_create(info);
    MPI_Info_set(*info, "hostfile", path);
    return 0;
}

static int check_call(MPI_Comm comm, int root, const MPI_Comm *children)
{
    int size, inter;
    MPI_Comm_size(comm, &size);
    MPI_Comm_test_inter(comm, &inter);
    if (inter || root < 0 || root >= size || !children)
        return fail(RINGMPI_EINVAL, "spawning needs an intracommunicator, one of its ranks as the "
                                    "root, and a place for the children");
    return 0;
}

int ringmpi_spawn(const char *program, char *const *arguments, int count, const char *hostfile,
                  int root, MPI_Comm comm, MPI_Comm *children)
{
    if (children)
        *children = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL)
        return fail(RINGMPI_EINVAL, "the communicator is MPI_COMM_NULL");
    int rank;
    MPI_Comm_rank(comm, &rank);
    MPI_Info info = MPI_INFO_NULL;
    int result = check_call(comm, root, children);
    if (!result && rank == root)
        result = prepare(program, arguments, &count, hostfile, &info);
    result = agree_on(comm, result, &(struct fact){ "the root", true, (uint64_t)root }, 1);

    if (!result && children) {
        MPI_Errhandler handler;
        MPI_Comm_get_errhandler(comm, &handler);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        int spawned = MPI_Comm_spawn(program, (char **)arguments, count, info, root, comm, children,
                                     MPI_ERRCODES_IGNORE);
        MPI_Comm_set_errhandler(comm, handler);
        if (spawned == MPI_SUCCESS)
            MPI_Comm_set_errhandler(*children, handler);
        else
            *children = MPI_COMM_NULL;
        MPI_Errhandler_free(&handler);
        if (spawned != MPI_SUCCESS && rank == root)
            result =
                fail(RINGMPI_ESPAWN,
                     "cannot start %s on the hosts of %s; \"ringctl run\" has printed the node "
                     "and the cause",
                     program, hostfile);
        result = agree(comm, result);
    }
    if (info != MPI_INFO_NULL)
        MPI_Info_free(&info);
    return result;
}
