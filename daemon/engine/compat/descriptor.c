/* Preloaded into every MPI job, to name the cure if a wrapper has closed MPICH's way to the job.
 * MPICH itself would only say "Bad file descriptor", or write into whichever file has the number.
 *
 * Needs: that MPI starts by one of these calls, in a shared library.
 * If not: MPICH's own message. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/engine/compat/real.h"

int MPI_Init(int *argc, char ***argv);
int PMPI_Init(int *argc, char ***argv);
int MPI_Init_thread(int *argc, char ***argv, int required, int *provided);
int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided);

/* Open MPI has no need of the descriptor. Returns MPI's own function. */
static void *check(const char *name)
{
    const char *fd = getenv("PMI_FD");
    struct stat status;
    bool is_mpich = real_symbol("ompi_mpi_init") == NULL;
    /* A program that is meant to run alone: MPICH would refuse to, in sight of PMIx. */
    if (is_mpich && fd == NULL) {
        unsetenv("PMIX_NAMESPACE");
        unsetenv("PMIX_RANK");
    }
    if (is_mpich && fd != NULL && strcmp(fd, "3") == 0 &&
        (fstat(3, &status) != 0 || !S_ISSOCK(status.st_mode))) {
        fputs("ringd: whatever started this MPI program has closed descriptor 3, by which it finds "
              "its job. Keep that open: in Python give subprocess close_fds=False, and in a shell "
              "do not redirect 3\n",
              stderr);
        _exit(EXIT_FAILURE);
    }
    return real_symbol(name);
}

static int init_by(const char *name, int *argc, char ***argv)
{
    int (*function)(int *, char ***) = check(name);
    return function != NULL ? function(argc, argv) : 0;
}

static int init_thread_by(const char *name, int *argc, char ***argv, int required, int *provided)
{
    int (*function)(int *, char ***, int, int *) = check(name);
    return function != NULL ? function(argc, argv, required, provided) : 0;
}

int MPI_Init(int *argc, char ***argv)
{
    return init_by("MPI_Init", argc, argv);
}

int PMPI_Init(int *argc, char ***argv)
{
    return init_by("PMPI_Init", argc, argv);
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return init_thread_by("MPI_Init_thread", argc, argv, required, provided);
}

int PMPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    return init_thread_by("PMPI_Init_thread", argc, argv, required, provided);
}
