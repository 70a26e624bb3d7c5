/* The requests of nonblocking reads and writes. */
#include "io/trace/pending.h"

#include <pthread.h>

enum {
    PENDING_MAX = 64,
};

struct pending {
    MPI_Request request;
    struct watch *watch;
    enum io_activity manner;
    enum io_op op;
    const void *waiter;       /* tells the thread that is in a call on it, or NULL */
    const MPI_Request *place; /* in that call's arguments, which MPI clears once it is complete */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards both */
static struct pending table[PENDING_MAX];
static _Atomic size_t used;

static _Thread_local struct watch *awaited;

void pending_add(MPI_Request request, struct watch *watch, enum io_activity manner, enum io_op op)
{
    pthread_mutex_lock(&lock);
    if (used < PENDING_MAX && request != MPI_REQUEST_NULL) {
        table[used++] = (struct pending){ request, watch, manner, op, NULL, NULL };
        watch_pending(watch, op, 1);
    }
    pthread_mutex_unlock(&lock);
}

bool pending_begin_waiting(int count, const MPI_Request *requests)
{
    if (used == 0 || requests == NULL)
        return false;
    struct pending first = { 0 };
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count; i++) {
        for (struct pending *pending = table; pending < table + used; pending++) {
            if (pending->request != requests[i] || pending->waiter != NULL)
                continue;
            pending->waiter = &awaited;
            pending->place = &requests[i];
            first = first.watch != NULL ? first : *pending;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    if (first.watch == NULL)
        return false;
    awaited = first.watch;
    watch_enter(first.watch, first.manner, first.op);
    return true;
}

void pending_end_waiting(void)
{
    watch_leave(awaited, NULL);
    pthread_mutex_lock(&lock);
    for (size_t i = used; i-- > 0;) {
        if (table[i].waiter != &awaited)
            continue;
        table[i].waiter = NULL;
        if (*table[i].place == MPI_REQUEST_NULL) {
            watch_pending(table[i].watch, table[i].op, -1);
            table[i] = table[--used];
        }
    }
    pthread_mutex_unlock(&lock);
}

void pending_forget(const struct watch *watch)
{
    pthread_mutex_lock(&lock);
    for (size_t i = used; i-- > 0;) {
        if (table[i].watch == watch)
            table[i] = table[--used];
    }
    pthread_mutex_unlock(&lock);
}
