/* The process that a coordinator is in: its sockets, and its event loop. */
#include "jobs/coordinator/serve.h"

#include <signal.h>
#include <unistd.h>

#include "jobs/coordinator/coordinator.h"
#include "jobs/coordinator/old_orders.h"
#include "jobs/protocol/supply.h"
#include "lib/base/clock.h"
#include "lib/ring/request.h"

struct host {
    sd_event *loop;
    struct ring_client *client;
    uint64_t job;
    struct coordinator *coordinator;
    struct table tunnels; /* by site */
    struct old_orders old_orders;
    struct supply supply;
    struct error unsupplied; /* why its copies cannot be had, or "" */
};

struct tunnel {
    struct host *host;
    const struct job_site *site;
    struct wire wire;
};

/* The copies are opened now, so that they last even if this node's own site ends. */
static void take_supply(struct host *host, const struct bytes *fields)
{
    if (host->supply.setup.size > 0)
        return;
    supply_clear(&host->supply);
    host->unsupplied.text[0] = '\0';
    supply_take_over(&host->supply, fields, &host->unsupplied);
}

static void on_frame(void *context, const struct frame *frame)
{
    const struct tunnel *tunnel = context;
    if (frame->type == AGENT_SUPPLY)
        take_supply(tunnel->host, &frame->payload);
    else
        coordinator_hear(tunnel->host->coordinator, tunnel->site, frame);
}

static void on_closed(void *context)
{
    const struct tunnel *tunnel = context;
    coordinator_lose(tunnel->host->coordinator, tunnel->site);
}

static bool open_tunnel(void *context, const struct job_site *site)
{
    static const struct wire_events events = { on_frame, on_closed };
    struct host *host = context;
    int fd = supply_reach(host->client, site->rank, site->id);
    if (fd < 0)
        return false;
    if (table_at(&host->tunnels, site->number) == NULL)
        table_put(&host->tunnels, site->number, must(malloc(sizeof(struct tunnel))));
    struct tunnel *tunnel = table_at(&host->tunnels, site->number);
    *tunnel = (struct tunnel){ .host = host, .site = site };
    wire_open(&tunnel->wire, host->loop, fd, &events, tunnel);
    return true;
}

/* An attachment goes at once, so that its agent answers while the next tunnel is opened. */
static void send_frame(void *context, const struct job_site *site, const struct frame *frame)
{
    const struct host *host = context;
    struct tunnel *tunnel = table_at(&host->tunnels, site->number);
    wire_send(&tunnel->wire, frame);
    if (frame->type == AGENT_ATTACH)
        wire_flush(&tunnel->wire);
}

static enum supply_result supply(void *context, const struct ring_member *const *nodes,
                                 char (*ids)[RECORD_ID_SIZE], size_t count, struct error *error)
{
    const struct host *host = context;
    *error = host->unsupplied;
    if (host->supply.setup.size == 0)
        return error->text[0] != '\0' ? SUPPLY_FAILED : SUPPLY_ELSEWHERE;
    struct new_site *sites = must(calloc(count, sizeof *sites));
    for (size_t i = 0; i < count; i++)
        sites[i].node = nodes[i];
    int result = supply_sites(host->client, host->job, &host->supply, sites, count, error);
    for (size_t i = 0; result == 0 && i < count; i++) {
        memcpy(ids[i], sites[i].id, RECORD_ID_SIZE);
        close(sites[i].fd);
    }
    free(sites);
    return result == 0 ? SUPPLY_DONE : SUPPLY_FAILED;
}

/* The step that follows every wake-up does the work. */
static int on_daemon(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)fd;
    (void)ready;
    (void)context;
    return 0;
}

static void serve(struct host *host)
{
    sd_event_source *daemon = NULL;
    sd_event_add_io(host->loop, &daemon, ring_socket_fd(host->client), EPOLLIN, on_daemon, NULL);
    for (must(daemon);;) {
        uint64_t now_ms = clock_now_ms(), due_ms = coordinator_step(host->coordinator, now_ms);
        for (size_t i = 0; i < host->tunnels.count; i++) {
            struct tunnel *tunnel = host->tunnels.items[i];
            if (tunnel != NULL)
                wire_flush(&tunnel->wire);
        }
        if (due_ms == 0)
            break;
        if (coordinator_has_resigned(host->coordinator))
            daemon = sd_event_source_disable_unref(daemon);
        int left_ms = clock_left_ms(due_ms);
        if (sd_event_run(host->loop, left_ms < 0 ? UINT64_MAX : (uint64_t)left_ms * 1000) < 0)
            break;
    }
    sd_event_source_disable_unref(daemon);
}

void coordinator_serve(const struct bytes *node)
{
    static struct host host;
    static struct coordinator_host hooks;
    host.job = fields_number(node, "job");
    hooks = (struct coordinator_host){
        &host,
        (int)fields_number(node, "rank"),
        fields_get(node, "node"),
        getpid(),
        open_tunnel,
        send_frame,
        supply,
    };
    signal(SIGPIPE, SIG_IGN);
    ring_claim_control();
    const char *socket = fields_get(node, "socket");
    if (sd_event_new(&host.loop) < 0 || ring_connect(socket, &host.client) != 0)
        return;
    if (fields_get(node, "old_orders") != NULL)
        old_orders_listen(&host.old_orders, host.loop, socket, host.job);
    host.coordinator = coordinator_create(host.client, host.job, &hooks);
    if (host.coordinator != NULL)
        serve(&host);
    supply_clear(&host.supply);
}
