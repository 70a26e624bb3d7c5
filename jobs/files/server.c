/* A node's server of files. */
#include "jobs/files/server.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "jobs/files/targets.h"
#include "jobs/files/tidy.h"
#include "jobs/protocol/caller.h"
#include "jobs/protocol/deposit.h"
#include "jobs/protocol/depot.h"
#include "lib/base/paths.h"
#include "lib/base/utf8.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

struct server {
    const struct bytes *node;
    sd_event *loop;
    struct wire wire;
    struct bytes opening;
    struct intake intake;
};

static void show_life(void *pulse, uint64_t done_bytes, uint64_t total_bytes)
{
    (void)done_bytes;
    (void)total_bytes;
    pulse_beat(pulse);
}

/* Returns 0; or with an error 1 if that node has refused it, and otherwise -1. */
static int send_deposit(const struct server *server, const struct supply *supply, int rank,
                        struct error *error)
{
    struct ring_client *client;
    struct ring_members *members = NULL;
    struct shipment shipment = { 0 };
    const struct ring_member *node = NULL;
    int result = -1;
    if (ring_connect(fields_get(server->node, "socket"), &client) < 0 ||
        ring_members_get(client, RING_REGISTRY_TIMEOUT_MS, &members) < 0) {
        error_set(error, "%s", ring_error_text());
    } else if ((node = ring_members_find(members, rank)) == NULL) {
        error_set(error, "the ring is changing; see \"ringctl status\"");
    } else if (deposit_send(client, supply, &node, 1, &shipment, error) >= 0) {
        *error = shipment.recipients->failure;
        result = shipment.recipients->ready ? 0 : shipment.recipients->refused ? 1 : -1;
    }
    shipment_clear(&shipment);
    ring_members_destroy(members);
    ring_close(client);
    return result;
}

static void forward(struct server *server, const struct frame *frame)
{
    char id[DEPOSIT_ID_SIZE] = "";
    if (frame->payload.size == sizeof id - 1)
        memcpy(id, frame->payload.data, frame->payload.size);
    struct pulse pulse = { .wire = &server->wire };
    struct supply supply = { .watcher = { show_life, &pulse } };
    struct error error;
    if (!deposit_load(fields_get(server->node, "state"), id, &supply)) {
        wire_send(&server->wire, FRAME(AGENT_ABSENT));
        return;
    }
    int result = send_deposit(server, &supply, (int)frame->number, &error);
    json_t *failure = result == 0 ? NULL
                                  : json_pack("{so sb}", "error", utf8_json_string(error.text),
                                              "refused", result > 0);
    wire_send_json(&server->wire, result == 0 ? AGENT_READY : AGENT_STOPPING, failure);
    json_decref(failure);
    supply_clear(&supply);
}

/* This process becomes the packer, unless there is nothing to pack. */
static void pack(struct server *server, const struct bytes *request)
{
    const char *state_dir = fields_get(server->node, "state"), *site = fields_get(request, "site");
    const char *deposit = fields_get(request, "deposit");
    char directory[PATH_MAX] = "", program[PATH_MAX];
    if (site != NULL && record_job_of_site(site) != 0)
        depot_path(directory, state_dir, DEPOT_WORK, site);
    else if (content_is_hash(deposit))
        depot_sweep_path(directory, state_dir, fields_number(request, "job"), deposit);
    paths_helper(program, "ringd-archive");
    struct error words;
    if (chdir(directory) == 0) {
        if (dup2(server->wire.stream.fd, STDIN_FILENO) >= 0)
            execl(program, program, "pack", site != NULL ? "site" : "sweep", ".", "", NULL);
        error_set(&words, "cannot run %s: %s; install ringd again", program, strerror(errno));
        wire_send(&server->wire, FRAME(AGENT_NOTE, .payload = frames_text(words.text)));
    } else if (errno != ENOENT) {
        error_set(&words, "cannot enter the job's work directory: %s", strerror(errno));
        wire_send(&server->wire, FRAME(AGENT_NOTE, .payload = frames_text(words.text)));
    }
    wire_send(&server->wire, FRAME(AGENT_READY));
}

static void tell_who(struct server *server, const struct bytes *request)
{
    const char *directory = fields_get(request, "caller");
    struct bytes fields = { 0 };
    fields_add(&fields, "uid=%u", getuid());
    fields_add(&fields, "gid=%u", getgid());
    if (directory != NULL && chdir(directory) == 0 ? !caller_is_elsewhere(request)
                                                   : errno == EACCES)
        fields_add(&fields, "shared=yes");
    wire_send_fields(&server->wire, AGENT_REPLY, &fields);
}

static void open_intake(struct server *server, const struct frame *frame)
{
    bytes_append(&server->opening, frame->payload.data, frame->payload.size);
    server->intake = (struct intake){
        frame->type == AGENT_DEPOSIT ? &target_deposit : &target_path,
        server->loop,
        server->node,
        &server->opening,
        .pulse.wire = &server->wire,
    };
}

static void on_frame(void *context, const struct frame *frame)
{
    struct server *server = context;
    struct intake *intake = &server->intake;
    struct error error;
    if (intake->target != NULL) {
        if (intake->over || frame->type > AGENT_OFFERED)
            return;
        if (intake_take(intake, frame, &error) < 0)
            intake_refuse(&server->wire, &error);
        else if (frame->type == AGENT_SUPPLIED)
            wire_send(&server->wire, FRAME(AGENT_READY));
    } else if (frame->type == AGENT_DEPOSIT || frame->type == AGENT_PUT) {
        open_intake(server, frame);
    } else if (frame->type == AGENT_FORWARD) {
        forward(server, frame);
    } else if (frame->type == AGENT_PACK) {
        pack(server, &frame->payload);
    } else if (frame->type == AGENT_WHO) {
        tell_who(server, &frame->payload);
    } else {
        wire_hang_up(&server->wire);
    }
    wire_flush(&server->wire);
}

static void on_closed(void *context)
{
    (void)context;
}

void server_serve(const struct bytes *node, int caller)
{
    static const struct wire_events events = { on_frame, on_closed };
    static struct server server;
    server.node = node;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    ring_claim_control();
    if (sd_event_new(&server.loop) < 0)
        return;
    wire_open(&server.wire, server.loop, caller, &events, &server);
    while (wire_is_open(&server.wire) && sd_event_run(server.loop, UINT64_MAX) >= 0)
        continue;
    bool used_depot = server.intake.target == &target_deposit;
    uint64_t bytes = copy_total_bytes(&server.intake.copies);
    intake_close(&server.intake);
    if (used_depot)
        tidy_after_use(node, bytes);
}
