/* The coordinator's ends of the tunnels to a job's agents. */
#include "jobs/coordinator/tunnels.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "jobs/protocol/jobs.h"
#include "jobs/protocol/version1.h"
#include "lib/base/object.h"
#include "lib/ring/request.h"

struct tunnel {
    struct tunnels *tunnels;
    const struct job_site *site;
    struct wire wire;
    bool ready; /* its agent has answered the set-up */
    struct copy_progress copied;
    struct bytes held; /* frames that must follow that and the copies */
};

static struct tunnel *tunnel_to(const struct tunnels *tunnels, const struct job_site *site)
{
    return table_at(&tunnels->each, site->number);
}

static bool is_holding(const struct tunnel *tunnel)
{
    return !tunnel->site->stopping &&
           (!tunnel->ready || tunnel->copied.file < tunnel->tunnels->copies.count);
}

static void take_end(struct life *life, const struct job_process *process,
                     const struct bytes *fields)
{
    int status = (int)fields_number(fields, "status");
    if (fields_get(fields, "error") != NULL)
        life_process_never_started(life, process, status, fields_get(fields, "error"));
    else
        life_process_exited(life, process, status, (int)fields_number(fields, "signal"));
}

static void warn_of_foreign_mpi(struct tunnels *tunnels, const struct job_site *site,
                                const struct bytes *library)
{
    if (!tunnels->warned_of_foreign_mpi)
        life_say(tunnels->life,
                 "warning: on %s the program uses Open MPI (%.*s), so each process will run alone "
                 "as rank 0; build it for MPICH, for example with ringcc",
                 site->name, (int)library->size, library->data);
    tunnels->warned_of_foreign_mpi = true;
}

static void take_process_frame(struct tunnel *tunnel, const struct frame *frame)
{
    struct tunnels *tunnels = tunnel->tunnels;
    const struct job_process *process = table_at(&tunnels->life->shape.processes, frame->process);
    if (process == NULL || process->site != tunnel->site || process->state == PROCESS_ENDED)
        return;
    if (frame->type == AGENT_STARTED)
        life_process_started(tunnels->life, process);
    else if (frame->type == AGENT_ENDED)
        take_end(tunnels->life, process, &frame->payload);
    else if (frame->type == AGENT_FOREIGN)
        warn_of_foreign_mpi(tunnels, tunnel->site, &frame->payload);
    else
        tunnels->hooks.frame(tunnels->hooks.context, process, frame);
}

static void on_frame(void *context, const struct frame *frame)
{
    struct tunnel *tunnel = context;
    struct life *life = tunnel->tunnels->life;
    const struct bytes *payload = &frame->payload;
    if (frame->type == AGENT_READY)
        tunnel->ready = true;
    else if (frame->type == AGENT_NOTE)
        life_say(life, "%s: %.*s", tunnel->site->name, (int)payload->size, payload->data);
    else if (frame->type == AGENT_QUIT && fields_get(payload, "killed") != NULL)
        life_kill(life, SIGTERM, fields_get(payload, "killed"));
    else if (frame->type == AGENT_QUIT && fields_get(payload, "error") != NULL)
        life_site_failed(life, tunnel->site, fields_get(payload, "error"));
    else if (frame->type == AGENT_GOODBYE)
        life_site_closed(life, tunnel->site, "its agent ended");
    else
        take_process_frame(tunnel, frame);
}

static void on_outdated(void *context)
{
    struct tunnel *tunnel = context;
    life_site_closed(tunnel->tunnels->life, tunnel->site, VERSION_AGENT_IS_OLDER);
}

/* Every tunnel breaks when this node drops out, and then the far one is not to blame. */
static void check_own_node(struct ring_client *client, struct life *life)
{
    json_t *status;
    if (ring_request(client, REQUEST(REQUEST_STATUS), JOBS_REQUEST_TIMEOUT_MS, &status) < 0)
        life_abort(life, JOBS_STATUS_FAILED, "lost the daemon on this node: %s", ring_error_text());
    else if (!json_is_true(json_object_get(status, "quorate")) ||
             strcmp(text_at(status, "state"), "leaving") == 0)
        life_abort(life, JOBS_STATUS_FAILED, "this node, %s, is %s", text_at(status, "name"),
                   text_at(status, "detail"));
    json_decref(status);
}

static void on_closed(void *context)
{
    struct tunnel *tunnel = context;
    struct life *life = tunnel->tunnels->life;
    if (tunnel->site->running > 0 && !life->stopping)
        check_own_node(tunnel->tunnels->client, life);
    life_site_closed(life, tunnel->site, "the connection to it broke");
}

static void set_up(struct tunnel *tunnel)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "version=%s", AGENT_VERSION);
    fields_add(&fields, "job=%" PRIu64, tunnel->tunnels->life->number);
    fields_add(&fields, "directory=%s", tunnel->tunnels->directory);
    version1_provoke(&tunnel->wire.stream.out);
    wire_send_fields(&tunnel->wire, AGENT_SETUP, 0, &fields);
    /* At once, so that the agent gets ready while the job is being recorded. */
    wire_flush(&tunnel->wire);
}

const struct job_site *tunnels_reach(struct tunnels *tunnels, const struct ring_member *member,
                                     struct error *error)
{
    static const struct wire_events events = { on_frame, on_outdated, on_closed };
    const struct job_site *site = shape_find_site(&tunnels->life->shape, member->rank);
    if (site != NULL)
        return site;
    int fd;
    const struct request *request = REQUEST(REQUEST_TUNNEL, .rank = member->rank);
    if (ring_request_fds(tunnels->client, request, JOBS_REQUEST_TIMEOUT_MS, NULL, &fd, 1) < 0) {
        error_set(error, "cannot reach node %s: %s", member->name, ring_error_text());
        return NULL;
    }
    site = life_add_site(tunnels->life, member->rank, member->name);
    struct tunnel *tunnel = must(malloc(sizeof *tunnel));
    *tunnel = (struct tunnel){ .tunnels = tunnels, .site = site };
    table_put(&tunnels->each, site->number, tunnel);
    wire_open(&tunnel->wire, tunnels->loop, fd, &events, tunnel);
    set_up(tunnel);
    return site;
}

void tunnels_send(struct tunnels *tunnels, const struct job_process *process, enum agent_frame type,
                  const void *data, size_t size)
{
    struct tunnel *tunnel = tunnel_to(tunnels, process->site);
    if (process->state == PROCESS_ENDED)
        return;
    if (is_holding(tunnel) || tunnel->held.size > 0)
        frames_append(&tunnel->held, type, process->number, data, size);
    else
        wire_send(&tunnel->wire, type, process->number, data, size);
}

void tunnels_start(struct tunnels *tunnels, const struct job_process *process, struct bytes *fields)
{
    if (copy_has_program(&tunnels->copies, fields_get(fields, "arg")))
        fields_add(fields, "copied=yes");
    tunnels_send(tunnels, process, AGENT_START, fields->data, fields->size);
    bytes_clear(fields);
}

bool tunnels_is_busy(const struct tunnels *tunnels, const struct job_site *site)
{
    return wire_is_busy(&tunnel_to(tunnels, site)->wire);
}

void tunnels_stop(struct tunnels *tunnels, const struct job_site *site, int signal)
{
    struct bytes fields = { 0 };
    fields_add(&fields, "signal=%d", signal);
    wire_send_fields(&tunnel_to(tunnels, site)->wire, AGENT_STOP, 0, &fields);
}

void tunnels_hang_up(struct tunnels *tunnels, const struct job_site *site)
{
    wire_hang_up(&tunnel_to(tunnels, site)->wire);
}

/* What is queued here is left to the loop, whose waking for it brings on the next part. */
static void send_copies(struct tunnel *tunnel)
{
    struct tunnels *tunnels = tunnel->tunnels;
    struct error error;
    if (copy_send(&tunnels->copies, &tunnel->copied, &tunnel->wire, &error) < 0)
        life_site_closed(tunnels->life, tunnel->site, error.text);
    stream_flush_later(&tunnel->wire.stream);
}

static void flush(struct tunnel *tunnel)
{
    if (!is_holding(tunnel) && tunnel->held.size > 0) {
        if (!tunnel->site->stopping)
            bytes_append(&tunnel->wire.stream.out, tunnel->held.data, tunnel->held.size);
        bytes_clear(&tunnel->held);
    }
    wire_flush(&tunnel->wire);
    if (tunnel->ready && is_holding(tunnel) && stream_is_writable(&tunnel->wire.stream))
        send_copies(tunnel);
}

void tunnels_flush(struct tunnels *tunnels)
{
    for (size_t i = 0; i < tunnels->each.count; i++)
        flush(tunnels->each.items[i]);
}

void tunnels_pause(struct tunnels *tunnels, bool paused)
{
    for (size_t i = 0; i < tunnels->each.count; i++) {
        struct tunnel *tunnel = tunnels->each.items[i];
        if (wire_is_open(&tunnel->wire) && tunnel->wire.stream.paused != paused)
            stream_pause(&tunnel->wire.stream, paused);
    }
}

int tunnels_prepare(struct tunnels *tunnels, const struct job_spec *spec, struct error *error)
{
    tunnels->directory = get_current_dir_name();
    if (tunnels->directory == NULL)
        return error_set(error, "cannot tell the current directory: %s", strerror(errno));
    if (spec->copy_program && copy_add_program(&tunnels->copies, spec->argv[0], error) < 0)
        return -1;
    for (const char *path = NULL; (path = fields_next(&spec->copy_files, "path", path)) != NULL;) {
        if (copy_add_file(&tunnels->copies, path, error) < 0)
            return -1;
    }
    return 0;
}

static void destroy(void *item)
{
    struct tunnel *tunnel = item;
    wire_close(&tunnel->wire);
    bytes_clear(&tunnel->held);
    free(tunnel);
}

void tunnels_clear(struct tunnels *tunnels)
{
    table_clear(&tunnels->each, destroy);
    copy_clear(&tunnels->copies);
    free(tunnels->directory);
    tunnels->directory = NULL;
}
