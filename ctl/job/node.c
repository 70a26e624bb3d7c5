/* The coordinator's end of the tunnel to one agent. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/internal.h"
#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

struct job_node *node_get(struct job *job, const struct ring_member *member, struct error *error)
{
    struct job_node *node;
    TAILQ_FOREACH (node, &job->nodes, link) {
        if (node->rank == member->rank && !node->stopping)
            return node;
    }
    int fd;
    const struct request *request = REQUEST(REQUEST_TUNNEL, .rank = member->rank);
    if (ring_request_fds(job->client, request, CTL_REQUEST_TIMEOUT_MS, NULL, &fd, 1) < 0) {
        error_set(error, "cannot reach node %s: %s", member->name, ring_error_text());
        return NULL;
    }
    node = must(malloc(sizeof *node));
    *node = (struct job_node){
        .job = job,
        .rank = member->rank,
        .name = must(strdup(member->name)),
        .wire = { .fd = fd },
        .deferred = { .fd = fd },
    };
    TAILQ_INSERT_TAIL(&job->nodes, node, link);

    struct bytes fields = { 0 };
    fields_add(&fields, "version=%s", AGENT_VERSION);
    fields_add(&fields, "job=%" PRIu64, job->number);
    fields_add(&fields, "directory=%s", job->directory);
    wire_send_fields(&node->wire, AGENT_SETUP, 0, &fields);
    return node;
}

static bool is_copying(const struct job_node *node)
{
    return !node->stopping && node->copied.file < node->job->copies.count;
}

void process_send(struct job_process *process, enum agent_frame type, const void *data, size_t size)
{
    struct job_node *node = process->node;
    if (!process->ended)
        wire_send(is_copying(node) ? &node->deferred : &node->wire, type, process->number, data,
                  size);
}

void node_stop(struct job_node *node, int signal)
{
    if (node->stopping)
        return;
    node->stopping = true;
    struct bytes fields = { 0 };
    fields_add(&fields, "signal=%d", signal);
    wire_send_fields(&node->wire, AGENT_STOP, 0, &fields);
}

static void lose_processes(struct job_node *node, const char *reason)
{
    node->stopping = true;
    struct job_process *process;
    for (uint32_t i = 0; node->running > 0 && (process = process_find(node->job, i)) != NULL; i++) {
        if (process->node == node && !process->ended)
            process_lost(process, reason);
    }
}

void node_lose(struct job_node *node, const char *reason)
{
    wire_close(&node->wire);
    lose_processes(node, reason);
}

void job_end_input(struct job_process *process)
{
    process_send(process, AGENT_INPUT, NULL, 0);
}

void job_abandon(struct job_process *process, const char *reason)
{
    node_lose(process->node, reason);
}

static void take_output(struct job_process *process, const struct frame *frame)
{
    struct job *job = process->world->job;
    if (frame->type == AGENT_STDOUT && job->spec.hooks.output != NULL) {
        job->spec.hooks.output(process, &frame->payload);
        return;
    }
    /* A process that runs alone can show a prompt. */
    bool alone = job->world_count == 1 && process->world->size == 1;
    output_lines(&job->output, &process->output[frame->type == AGENT_STDERR], frame->payload.data,
                 frame->payload.size, alone);
}

static void warn_of_foreign_mpi(struct job_node *node, const struct bytes *library)
{
    if (!node->job->warned_of_foreign_mpi)
        job_say(node->job,
                "warning: on %s the program uses Open MPI (%.*s), so each process will run alone "
                "as rank 0; build it for MPICH, for example with ringcc",
                node->name, (int)library->size, library->data);
    node->job->warned_of_foreign_mpi = true;
}

static void take_process_frame(struct job_process *process, const struct frame *frame)
{
    switch (frame->type) {
    case AGENT_STARTED:
        process_started(process);
        break;
    case AGENT_STDOUT:
    case AGENT_STDERR:
        take_output(process, frame);
        break;
    case AGENT_TAKEN:
        process->input_taken += fields_number(&frame->payload, "bytes");
        break;
    case AGENT_PMI:
        pmi_receive(process, &frame->payload);
        break;
    case AGENT_CONTENT:
    case AGENT_UNREADABLE:
        spawn_resume(process, frame);
        break;
    case AGENT_FOREIGN:
        warn_of_foreign_mpi(process->node, &frame->payload);
        break;
    case AGENT_ENDED:
        process_ended(process, &frame->payload);
        break;
    default:
        break;
    }
}

static void take_frame(struct job_node *node, const struct frame *frame)
{
    const struct bytes *payload = &frame->payload;
    struct job_process *process = process_find(node->job, frame->process);
    if (frame->type == AGENT_NOTE)
        job_say(node->job, "%s: %.*s", node->name, (int)payload->size, payload->data);
    else if (frame->type == AGENT_QUIT && fields_get(payload, "killed") != NULL)
        job_kill(node->job, SIGTERM, fields_get(payload, "killed"));
    else if (frame->type == AGENT_QUIT && fields_get(payload, "error") != NULL)
        lose_processes(node, fields_get(payload, "error"));
    else if (frame->type == AGENT_GOODBYE)
        node_lose(node, "its agent ended");
    else if (process != NULL && process->node == node && !process->ended)
        take_process_frame(process, frame);
}

/* Every tunnel breaks when this node drops out, and then the node at the far end is not to blame.
 */
static void check_own_node(struct job *job)
{
    json_t *status;
    if (ring_request(job->client, REQUEST(REQUEST_STATUS), CTL_REQUEST_TIMEOUT_MS, &status) < 0)
        job_abort(job, CTL_FAILED, "lost the daemon on this node: %s", ring_error_text());
    else if (!json_is_true(json_object_get(status, "quorate")) ||
             strcmp(text_at(status, "state"), "leaving") == 0)
        job_abort(job, CTL_FAILED, "this node, %s, is %s", text_at(status, "name"),
                  text_at(status, "detail"));
    json_decref(status);
}

static void read_tunnel(void *context)
{
    struct job_node *node = context;
    if (node->wire.fd >= 0 && !wire_fill(&node->wire)) {
        if (node->running > 0 && !node->job->stopping)
            check_own_node(node->job);
        node_lose(node, "the connection to it broke");
    }
    for (struct frame frame; wire_next(&node->wire, &frame);)
        take_frame(node, &frame);
}

bool node_step(struct job_node *node)
{
    struct job *job = node->job;
    if (node->running == 0)
        node_stop(node, SIGTERM);
    if (is_copying(node)) {
        struct error error;
        if (copy_send(&job->copies, &node->copied, &node->wire, &error) < 0)
            node_lose(node, error.text);
        if (!is_copying(node) && !node->stopping) {
            bytes_append(&node->wire.out, node->deferred.out.data, node->deferred.out.size);
            bytes_clear(&node->deferred.out);
        }
    }
    if (node->wire.fd < 0)
        return false;
    wire_flush(&node->wire);
    if (node->wire.out.size > 0 || is_copying(node))
        poller_add(&job->poller, node->wire.fd, POLLOUT, NULL, NULL);
    /* Even with no room for output, a hang-up is heard; what precedes it is bounded. */
    bool has_room = !output_is_full(&job->output);
    poller_add(&job->poller, node->wire.fd, has_room ? POLLIN : POLLRDHUP, read_tunnel, node);
    return true;
}

void node_destroy(struct job_node *node)
{
    wire_close(&node->wire);
    bytes_clear(&node->deferred.out);
    free(node->name);
    free(node);
}
