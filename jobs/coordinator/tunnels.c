/* Keeping a tunnel open to each site's agent. */
#include "jobs/coordinator/tunnels.h"

#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

enum {
    PAUSE_FIRST_MS = 25, /* between attempts at a tunnel; it doubles */
    PAUSE_MAX_MS = 1000,
    CENSUS_FIRST_MS = 100, /* by when a site has usually reported */
    CENSUS_MS = 400,
};

struct tunnel {
    bool open;
    uint64_t retry_ms;
    uint64_t pause_ms;
};

static struct tunnel *tunnel_to(struct tunnels *tunnels, const struct job_site *site)
{
    if (table_at(&tunnels->each, site->number) == NULL)
        table_put(&tunnels->each, site->number, must(calloc(1, sizeof(struct tunnel))));
    return table_at(&tunnels->each, site->number);
}

void tunnels_clear(struct tunnels *tunnels)
{
    table_clear(&tunnels->each, free);
}

void tunnels_send(struct tunnels *tunnels, const struct job_site *site, const struct frame *frame)
{
    if (tunnel_to(tunnels, site)->open)
        tunnels->host->send(tunnels->host->context, site, frame);
}

void tunnels_stop(struct tunnels *tunnels, const struct job_site *site)
{
    json_t *order = life_order(tunnels->life);
    struct bytes payload = frames_from_json(order);
    tunnels_send(tunnels, site, FRAME(AGENT_STOP, .payload = payload));
    bytes_clear(&payload);
    json_decref(order);
}

void tunnels_ask_again(struct tunnels *tunnels)
{
    for (size_t i = 0; i < tunnels->life->shape.sites.count; i++) {
        const struct job_site *site = tunnels->life->shape.sites.items[i];
        if (!site->closed)
            tunnels_send(tunnels, site, FRAME(AGENT_ATTACH, .number = tunnels->recorder->term));
    }
}

bool tunnels_hear(struct tunnels *tunnels, const struct job_site *site, const struct frame *frame)
{
    struct life *life = tunnels->life;
    if (frame->type == AGENT_ABSENT) {
        tunnels->before_loss(tunnels->context);
        life_site_lost(life, site,
                       "the job's processes there are gone; it has restarted, or its agent was "
                       "killed");
    } else if (frame->type == AGENT_STOPPING) {
        json_t *order = frames_to_json(frame);
        if (json_object_get(order, "error") != NULL)
            tunnels->before_loss(tunnels->context);
        life_site_stopping(life, site, order);
        json_decref(order);
    } else if (frame->type == AGENT_NOTE) {
        struct error words;
        error_set(&words, "%.*s", (int)frame->payload.size, frame->payload.data);
        recorder_add_note(tunnels->recorder, words.text);
    } else if (frame->type == AGENT_CLEAN) {
        life_site_clean(life, site, frame->number);
    } else if (frame->type == AGENT_REPORTED) {
        tunnel_to(tunnels, site)->pause_ms = 0;
        life_site_reach(life, site, SITE_REACHED);
        if (site->stopping)
            tunnels_stop(tunnels, site);
    } else {
        return false;
    }
    return true;
}

void tunnels_lose(struct tunnels *tunnels, const struct job_site *site)
{
    tunnel_to(tunnels, site)->open = false;
    if (site->reach == SITE_REACHED)
        life_site_reach(tunnels->life, site, SITE_UNREACHED);
}

static void judge(struct tunnels *tunnels, const struct job_site *site,
                  const struct ring_members *members)
{
    bool is_member = ring_members_find(members, site->rank) != NULL;
    if (is_member && site->reach == SITE_ABSENT)
        *tunnel_to(tunnels, site) = (struct tunnel){ .open = tunnel_to(tunnels, site)->open };
    life_site_reach(tunnels->life, site, is_member ? SITE_UNREACHED : SITE_ABSENT);
    if (!ring_members_know(members, site->rank))
        life_site_lost(tunnels->life, site, "it has left the ring, or was evicted");
}

static void take_census(struct tunnels *tunnels)
{
    struct ring_members *members;
    struct recorder *recorder = tunnels->recorder;
    int result = ring_members_get(recorder->client, RING_REGISTRY_TIMEOUT_MS, &members);
    tunnels->quorate = recorder_check(recorder, result) == 0 && members->quorate;
    if (tunnels->quorate)
        tunnels->before_loss(tunnels->context);
    for (size_t i = 0; tunnels->quorate && i < tunnels->life->shape.sites.count; i++) {
        const struct job_site *site = tunnels->life->shape.sites.items[i];
        if (!site->closed && site->reach != SITE_REACHED && !recorder->resigned)
            judge(tunnels, site, members);
    }
    ring_members_destroy(members);
}

/* Returns when to try again. */
static uint64_t open_if_due(struct tunnels *tunnels, const struct job_site *site, uint64_t now_ms)
{
    const struct coordinator_host *host = tunnels->host;
    struct tunnel *tunnel = tunnel_to(tunnels, site);
    if (tunnel->open || site->closed || site->reach == SITE_ABSENT)
        return UINT64_MAX;
    if (now_ms < tunnel->retry_ms)
        return tunnel->retry_ms;
    tunnel->pause_ms =
        MIN(MAX(2 * tunnel->pause_ms, (uint64_t)PAUSE_FIRST_MS), (uint64_t)PAUSE_MAX_MS);
    tunnel->retry_ms = now_ms + tunnel->pause_ms;
    tunnel->open = host->open(host->context, site);
    bool wants_supply = site->rank == host->rank && tunnels->life->kind == JOB_RUN;
    tunnels_send(tunnels, site, FRAME(AGENT_ATTACH, wants_supply, tunnels->recorder->term));
    return tunnel->open ? UINT64_MAX : tunnel->retry_ms;
}

uint64_t tunnels_step(struct tunnels *tunnels, uint64_t now_ms)
{
    const struct life *life = tunnels->life;
    if (tunnels->recorder->resigned || (life_is_whole(life) && !life->stopping)) {
        tunnels->census_ms = 0;
        tunnels->quorate = false;
        return UINT64_MAX;
    }
    if (tunnels->census_ms == 0) {
        tunnels->census_ms = now_ms + CENSUS_FIRST_MS;
    } else if (now_ms >= tunnels->census_ms) {
        tunnels->census_ms = now_ms + CENSUS_MS;
        take_census(tunnels);
    }
    uint64_t due_ms = tunnels->census_ms;
    for (size_t i = 0; i < life->shape.sites.count; i++) {
        uint64_t retry_ms = open_if_due(tunnels, life->shape.sites.items[i], now_ms);
        due_ms = MIN(due_ms, retry_ms);
    }
    return due_ms;
}

bool tunnels_any_open(const struct tunnels *tunnels)
{
    for (size_t i = 0; i < tunnels->each.count; i++) {
        const struct tunnel *tunnel = tunnels->each.items[i];
        const struct job_site *site = tunnels->life->shape.sites.items[i];
        if (tunnel != NULL && tunnel->open && !site->closed)
            return true;
    }
    return false;
}
