/* Which other processes are known to run the tracer. */
#include "io/trace/peers.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

struct circle {
    MPI_Group group;
    LIST_ENTRY(circle) entry;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the circles */
static LIST_HEAD(, circle) circles;

static bool holds(MPI_Group whole, MPI_Group part)
{
    MPI_Group outside;
    int count = 0;
    PMPI_Group_difference(part, whole, &outside);
    PMPI_Group_size(outside, &count);
    PMPI_Group_free(&outside);
    return count == 0;
}

static MPI_Group members_of(MPI_Comm comm)
{
    MPI_Group local;
    int inter = 0;
    PMPI_Comm_group(comm, &local);
    PMPI_Comm_test_inter(comm, &inter);
    if (!inter)
        return local;
    MPI_Group remote;
    MPI_Group both;
    PMPI_Comm_remote_group(comm, &remote);
    PMPI_Group_union(local, remote, &both);
    PMPI_Group_free(&local);
    PMPI_Group_free(&remote);
    return both;
}

/* Forget the circles that lie within `group`, or with MPI_GROUP_NULL all of them. */
static void forget_within(MPI_Group group)
{
    struct circle *next;
    for (struct circle *circle = LIST_FIRST(&circles); circle != NULL; circle = next) {
        next = LIST_NEXT(circle, entry);
        if (group != MPI_GROUP_NULL && !holds(group, circle->group))
            continue;
        LIST_REMOVE(circle, entry);
        PMPI_Group_free(&circle->group);
        free(circle);
    }
}

void peers_add(const void *comm)
{
    MPI_Comm members = *(const MPI_Comm *)comm;
    struct circle *circle = members == MPI_COMM_NULL ? NULL : malloc(sizeof *circle);
    if (circle == NULL)
        return;
    circle->group = members_of(members);
    pthread_mutex_lock(&lock);
    forget_within(circle->group);
    LIST_INSERT_HEAD(&circles, circle, entry);
    pthread_mutex_unlock(&lock);
}

bool peers_are_traced(MPI_Comm comm)
{
    /* There is always a world: ROMIO opens no file for a program that has only a session. */
    if (comm == MPI_COMM_WORLD)
        return true;

    MPI_Group members = members_of(comm);
    MPI_Group world = members_of(MPI_COMM_WORLD);
    bool traced = holds(world, members);
    struct circle *circle;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (circle, &circles, entry)
        traced = traced || holds(circle->group, members);
    pthread_mutex_unlock(&lock);
    PMPI_Group_free(&world);
    PMPI_Group_free(&members);
    return traced;
}

void peers_clear(void)
{
    pthread_mutex_lock(&lock);
    forget_within(MPI_GROUP_NULL);
    pthread_mutex_unlock(&lock);
}
