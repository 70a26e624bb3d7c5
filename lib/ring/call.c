/* Requests that can be left pending and taken up again, and the bytes that they carry. */
#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/object.h"
#include "lib/ring/call.h"

static int listen_for(struct ring_client *client, int operation)
{
    struct epoll_event ready = { .events = EPOLLIN | (client->call.unsent > 0 ? EPOLLOUT : 0) };
    return epoll_ctl(client->call.epoll_fd, operation, client->socket_fd, &ready);
}

int ring_answer_fd(struct ring_client *client)
{
    struct call *call = &client->call;
    if (call->epoll_fd >= 0)
        return call->epoll_fd;
    call->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (call->epoll_fd >= 0 && listen_for(client, EPOLL_CTL_ADD) == 0)
        return call->epoll_fd;
    int result = ring_fail(RING_ENOMEM, "cannot wait for ringd: %s", strerror(errno));
    if (call->epoll_fd >= 0)
        close(call->epoll_fd);
    call->epoll_fd = -1;
    return result;
}

static void forget_pending(struct call *call)
{
    json_decref(call->pending);
    call->pending = NULL;
}

void ring_call_clear(struct call *call)
{
    forget_pending(call);
    json_decref(call->tickets);
    free(call->frame);
    if (call->epoll_fd >= 0)
        close(call->epoll_fd);
}

bool ring_call_is_pending(const struct ring_client *client, const struct request *request)
{
    json_t *json = client->call.pending ? request_encode(request, client->request_id) : NULL;
    bool same = json_equal(json, client->call.pending);
    json_decref(json);
    return same;
}

static int begin(struct ring_client *client, const struct request *request, uint64_t deadline_ms)
{
    struct call *call = &client->call;
    forget_pending(call);
    call->granted.fence = 0;
    if (client->closed)
        return ring_fail(RING_ECLOSED, NULL);
    int result = ring_write_request(client, deadline_ms);
    if (result != 0)
        return result;
    call->pending = request_encode(request, ++client->request_id);
    call->began_ms = clock_boot_ms();
    result =
        call->pending ? ring_queue_request(client, call->pending) : ring_fail(RING_ENOMEM, NULL);
    if (result != 0)
        forget_pending(call);
    return result;
}

static int fail_unknown(const char *cause)
{
    return ring_fail(RING_EUNKNOWN, "outcome unknown: %s; the change may or may not have been made",
                     cause);
}

static int judge(json_t *answer, unsigned flags, json_t **reply)
{
    const char *error = json_string_value(json_object_get(answer, "error"));
    int result = 0;
    if (!error)
        *reply = json_incref(answer);
    else if ((flags & CALL_CHANGES) && json_is_true(json_object_get(answer, "unknown")))
        result = fail_unknown(error);
    else
        result = ring_fail(RING_EFAILED, "%s", error);
    json_decref(answer);
    return result;
}

static int finish(struct ring_client *client, unsigned flags, int timeout_ms, uint64_t deadline_ms,
                  json_t **reply)
{
    json_t *answer = NULL;
    int result = ring_write_request(client, deadline_ms);
    if (result == 0)
        result = ring_await_answer(client, deadline_ms, &answer);
    if (result == RING_ETIMEOUT && (timeout_ms == 0 || (flags & CALL_WAITS)))
        return result;
    forget_pending(&client->call);
    if (result == 0)
        return judge(answer, flags, reply);
    bool never_whole = client->closed && client->call.unsent > 0;
    if (!(flags & CALL_CHANGES) || never_whole)
        return result;
    return fail_unknown(result == RING_ETIMEOUT ? "ringd did not answer in time"
                                                : ring_strerror(result));
}

int ring_call(struct ring_client *client, const struct request *request, unsigned flags,
              int timeout_ms, json_t **reply)
{
    *reply = NULL;
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    int result = ring_call_is_pending(client, request) ? 0 : begin(client, request, deadline_ms);
    if (result == 0)
        result = finish(client, flags, timeout_ms, deadline_ms, reply);
    if (client->call.epoll_fd >= 0)
        listen_for(client, EPOLL_CTL_MOD);
    return result;
}

int ring_escape_key(const char *what, struct ring_bytes key, size_t least, char **text)
{
    *text = NULL;
    if (key.size < least || key.size > RING_KEY_MAX)
        return ring_fail(RING_EINVAL, "%s has %zu bytes; use %zu to %d", what, key.size, least,
                         RING_KEY_MAX);
    if (!key.data && key.size > 0)
        return ring_fail(RING_EINVAL, "%s has a size but no data", what);
    *text = escape_text(key.data, key.size);
    return *text ? 0 : ring_fail(RING_ENOMEM, NULL);
}

struct ring_bytes ring_take_bytes(json_t *object, const char *field)
{
    char *text = (char *)json_string_value(json_object_get(object, field));
    return text ? (struct ring_bytes){ text, escape_undo(text) } : ring_text("");
}
