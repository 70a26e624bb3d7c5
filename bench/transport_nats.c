/* The load generator's transport over NATS, at the server that NATS_URL names. With NATS_COPIES
 * set, messages go through a JetStream stream that has so many copies in memory. */
#include <err.h>
#include <nats/nats.h>
#include <stdlib.h>

#include "transport.h"

enum {
    PATIENCE_MS = 60000,
    RETRY_MS = 100,
    ROUTES_MS = 200,      /* for the other servers to hear of a subscription; nothing tells when */
    RECEIVE_BURST = 4096, /* then the caller gets its turn to send */
};

static natsConnection *connection;
static jsCtx *stream;
static natsSubscription *subscription;
static const char *subject;

static void check(natsStatus status, const char *call)
{
    if (status != NATS_OK)
        errx(1, "%s failed: %s", call, natsStatus_GetText(status));
}

static void on_refusal(jsCtx *from, jsPubAckErr *refusal, void *context)
{
    (void)from, (void)context;
    errx(1, "JetStream refused a message: %s", refusal->ErrText);
}

/* Every client asks for the same stream, and is turned away until the servers have a leader. */
static void subscribe_to_stream(int copies)
{
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = 1000;
    options.PublishAsync.ErrHandler = on_refusal;
    check(natsConnection_JetStream(&stream, connection, &options), "natsConnection_JetStream");

    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = subject;
    config.Storage = js_MemoryStorage;
    config.Replicas = copies;
    jsSubOptions reading;
    jsSubOptions_Init(&reading);
    reading.Ordered = true;
    while (js_AddStream(NULL, stream, &config, NULL, NULL) != NATS_OK ||
           js_SubscribeSync(&subscription, stream, subject, NULL, &reading, NULL) != NATS_OK)
        nats_Sleep(RETRY_MS);
}

void transport_open(const char *channel)
{
    subject = channel;
    check(natsConnection_ConnectTo(&connection, getenv("NATS_URL")), "natsConnection_ConnectTo");
    const char *copies = getenv("NATS_COPIES");
    if (copies)
        subscribe_to_stream((int)strtol(copies, NULL, 10));
    else
        check(natsConnection_SubscribeSync(&subscription, connection, subject),
              "natsConnection_SubscribeSync");
    check(natsSubscription_SetPendingLimits(subscription, -1, -1),
          "natsSubscription_SetPendingLimits");
    check(natsConnection_Flush(connection), "natsConnection_Flush");
    nats_Sleep(ROUTES_MS);
}

bool transport_send(int to, const void *data, size_t size)
{
    if (to != TRANSPORT_ALL)
        errx(1, "NATS is measured only sending to all");
    if (stream)
        check(js_PublishAsync(stream, subject, data, (int)size, NULL), "js_PublishAsync");
    else
        check(natsConnection_Publish(connection, subject, data, (int)size),
              "natsConnection_Publish");
    return true;
}

void transport_receive(int timeout_ms)
{
    for (int i = 0; i < RECEIVE_BURST; i++) {
        natsMsg *message = NULL;
        natsStatus status =
            natsSubscription_NextMsg(&message, subscription, i == 0 ? timeout_ms : 0);
        if (status == NATS_TIMEOUT)
            return;
        check(status, "natsSubscription_NextMsg");
        load_on_message(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
        natsMsg_Destroy(message);
    }
}

void transport_close(void)
{
    check(natsConnection_FlushTimeout(connection, PATIENCE_MS), "natsConnection_FlushTimeout");
    natsConnection_Close(connection);
}
