/* Orders from release 0.1.0. */
#include "jobs/coordinator/old_orders.h"

#include <signal.h>

#include "jobs/core/order.h"
#include "jobs/core/record.h"
#include "lib/ring/registry.h"

static void on_event(void *context, const struct ring_event *event)
{
    const struct old_orders *orders = context;
    if (event->kind != RING_EVENT_MESSAGE)
        return;
    json_t *message = json_loadb(event->data, event->size, 0, NULL);
    if (record_number(message) == orders->job && strcmp(text_at(message, "op"), "kill") == 0)
        ring_registry_put_guarded(orders->channel.client,
                                  record_key(orders->job, RECORD_KILL, "").text,
                                  order_to_end(OUTCOME_KILLED, JOBS_STATUS_SIGNALLED + SIGTERM,
                                               text_at(message, "reason"), SIGTERM, ORDER_GRACE_MS),
                                  RING_REGISTRY_PINNED, record_key(orders->job, "", "").text, NULL);
    json_decref(message);
}

/* A kill that is missed says so at its own end. */
static void on_failed(void *context, int code)
{
    (void)context;
    (void)code;
}

void old_orders_listen(struct old_orders *orders, sd_event *loop, const char *socket, uint64_t job)
{
    static const struct subscription_events events = { on_event, on_failed };
    orders->job = job;
    subscription_open(&orders->channel, loop, socket, ORDER_OLD_CHANNEL, &events, orders);
}
