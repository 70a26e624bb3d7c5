/* The load generator's transport over Corosync's closed process groups, in agreed order. */
#include <corosync/cpg.h>
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "transport.h"

static cpg_handle_t handle;
static struct pollfd readable = { .events = POLLIN };
static bool joined;

static void check(cs_error_t result, const char *call)
{
    if (result != CS_OK)
        errx(1, "%s failed with Corosync's error %d", call, result);
}

static void on_message(cpg_handle_t from, const struct cpg_name *group, uint32_t node, uint32_t pid,
                       void *data, size_t size)
{
    (void)from, (void)group, (void)node, (void)pid;
    load_on_message(data, size);
}

/* The first change that a process sees is its own arrival. */
static void on_group(cpg_handle_t from, const struct cpg_name *group,
                     const struct cpg_address *members, size_t member_count,
                     const struct cpg_address *left, size_t left_count,
                     const struct cpg_address *entered, size_t entered_count)
{
    (void)from, (void)group, (void)members, (void)member_count;
    (void)left, (void)left_count, (void)entered, (void)entered_count;
    joined = true;
}

static void on_nodes(cpg_handle_t from, struct cpg_ring_id ring, uint32_t count,
                     const uint32_t *nodes)
{
    (void)from, (void)ring, (void)nodes;
    load_on_members(count);
}

/* Corosync turns clients away while it starts and while its membership changes. */
static bool should_retry(cs_error_t result)
{
    if (result != CS_ERR_TRY_AGAIN && result != CS_ERR_LIBRARY)
        return false;
    usleep(20000);
    return true;
}

void transport_open(const char *channel)
{
    cpg_model_v1_data_t model = {
        .cpg_deliver_fn = on_message,
        .cpg_confchg_fn = on_group,
        .cpg_totem_confchg_fn = on_nodes,
        .flags = CPG_MODEL_V1_DELIVER_INITIAL_TOTEM_CONF,
    };
    struct cpg_name group = { 0 };
    group.length = (uint32_t)snprintf(group.value, sizeof(group.value), "%.63s", channel);

    cs_error_t result;
    do
        result = cpg_model_initialize(&handle, CPG_MODEL_V1, (cpg_model_data_t *)&model, NULL);
    while (should_retry(result));
    check(result, "cpg_model_initialize");
    do
        result = cpg_join(handle, &group);
    while (should_retry(result));
    check(result, "cpg_join");
    check(cpg_fd_get(handle, &readable.fd), "cpg_fd_get");
    while (!joined)
        transport_receive(-1);
}

bool transport_send(int to, const void *data, size_t size)
{
    if (to != TRANSPORT_ALL)
        errx(1, "Corosync sends only to all");
    struct iovec part = { .iov_base = (void *)data, .iov_len = size };
    cs_error_t result = cpg_mcast_joined(handle, CPG_TYPE_AGREED, &part, 1);
    if (result == CS_ERR_TRY_AGAIN)
        return false;
    check(result, "cpg_mcast_joined");
    return true;
}

void transport_receive(int timeout_ms)
{
    if (poll(&readable, 1, timeout_ms) > 0)
        check(cpg_dispatch(handle, CS_DISPATCH_ALL), "cpg_dispatch");
}

void transport_close(void)
{
    check(cpg_finalize(handle), "cpg_finalize");
}
