/* The accept thread. */
#include "daemon/engine/acceptor.h"

#include <sys/eventfd.h>

#include "daemon/engine/compat/gate.h"
#include "daemon/engine/compat/patience.h"
#include "lib/base/text.h"

static void set_state(struct acceptor *acceptor, enum acceptor_state state)
{
    pthread_mutex_lock(&acceptor->lock);
    acceptor->state = state;
    pthread_cond_broadcast(&acceptor->changed);
    pthread_mutex_unlock(&acceptor->lock);
}

static bool succeeded(struct link_job *job, const char *call, int result)
{
    job->failure[0] = '\0';
    if (result == MPI_SUCCESS)
        return true;
    int class = MPI_ERR_UNKNOWN;
    int length = 0;
    char words[MPI_MAX_ERROR_STRING] = "";
    MPI_Error_class(result, &class);
    MPI_Error_string(class, words, &length);
    text_append(job->failure, sizeof job->failure, "%s: %s", call, words);
    return false;
}

static void connect_link(struct acceptor *acceptor, MPI_Info timeout)
{
    struct link_job *job = &acceptor->job;
    char port[MPI_MAX_PORT_NAME];
    if (!succeeded(job, "MPI_Lookup_name",
                   MPI_Lookup_name(job->command.service, MPI_INFO_NULL, port)))
        return;
    succeeded(job, "MPI_Comm_connect",
              patient_connect(port, timeout, 0, MPI_COMM_SELF, &job->comm));
}

static void make_link(struct acceptor *acceptor)
{
    struct link_job *job = &acceptor->job;
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%d", LINK_TIMEOUT_S);
    MPI_Info timeout;
    MPI_Info_create(&timeout);
    MPI_Info_set(timeout, "timeout", seconds);
    if (job->command.type == COMMAND_CONNECT)
        connect_link(acceptor, timeout);
    else
        succeeded(job, "MPI_Comm_accept",
                  MPI_Comm_accept(acceptor->port, timeout, 0, MPI_COMM_SELF, &job->comm));
    MPI_Info_free(&timeout);
    if (job->failure[0] == '\0' && gate_was_bypassed())
        text_copy(job->failure, sizeof job->failure,
                  "it came up without its pass being checked, so this libfabric would let "
                  "strangers in; install ringd with scripts/install or its package");
    if (job->failure[0] == '\0')
        MPI_Comm_set_errhandler(job->comm, MPI_ERRORS_RETURN);
    else
        job->comm = MPI_COMM_NULL;
}

static void *run(void *context)
{
    struct acceptor *acceptor = context;
    struct link_job *job = &acceptor->job;
    if (succeeded(job, "MPI_Open_port", MPI_Open_port(MPI_INFO_NULL, acceptor->port)))
        succeeded(job, "MPI_Publish_name",
                  MPI_Publish_name(acceptor->service, MPI_INFO_NULL, acceptor->port));
    set_state(acceptor, ACCEPTOR_IDLE);
    for (;;) {
        pthread_mutex_lock(&acceptor->lock);
        while (acceptor->state != ACCEPTOR_BUSY)
            pthread_cond_wait(&acceptor->changed, &acceptor->lock);
        pthread_mutex_unlock(&acceptor->lock);
        make_link(acceptor);
        set_state(acceptor, ACCEPTOR_DONE);
        eventfd_write(ENGINE_FD_DOORBELL, 1);
    }
    return NULL;
}

bool acceptor_start(struct acceptor *acceptor, const char *service)
{
    *acceptor = (struct acceptor){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .service = service,
    };
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, acceptor);
    if (failure != 0) {
        text_copy(acceptor->job.failure, sizeof acceptor->job.failure, strerror(failure));
        return false;
    }
    pthread_setname_np(thread, "accept");
    pthread_mutex_lock(&acceptor->lock);
    while (acceptor->state == ACCEPTOR_STARTING)
        pthread_cond_wait(&acceptor->changed, &acceptor->lock);
    pthread_mutex_unlock(&acceptor->lock);
    return acceptor->job.failure[0] == '\0';
}

void acceptor_submit(struct acceptor *acceptor, const struct engine_command *command)
{
    assert(acceptor->state == ACCEPTOR_IDLE);
    acceptor->job = (struct link_job){ .command = *command };
    set_state(acceptor, ACCEPTOR_BUSY);
}

bool acceptor_collect(struct acceptor *acceptor, struct link_job *job)
{
    if (acceptor->state != ACCEPTOR_DONE)
        return false;
    *job = acceptor->job;
    explicit_bzero(&acceptor->job, sizeof acceptor->job);
    set_state(acceptor, ACCEPTOR_IDLE);
    return true;
}
