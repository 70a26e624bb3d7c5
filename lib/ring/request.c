/* Requests and answers on the local socket. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/frame.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/ring/client.h"

enum {
    RETRY_US = 50000,
};

static bool control;

void ring_claim_control(void)
{
    control = true;
}

int ring_dial(const struct ring_client *client)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    text_copy(address.sun_path, sizeof address.sun_path, client->socket_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    /* Bounds the wait at a daemon whose queue of connections is full. */
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ .tv_sec = 10 },
               sizeof(struct timeval));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}

int ring_reconnect(struct ring_client *client)
{
    int fd = ring_dial(client);
    if (fd < 0)
        return ring_fail(RING_ENODAEMON, "cannot reach ringd at %s: %s", client->socket_path,
                         strerror(errno));
    dup3(fd, client->socket_fd, O_CLOEXEC);
    close(fd);
    free(client->answer);
    client->answer = NULL;
    client->received = client->call.unsent = 0;
    client->followed_id = 0;
    client->closed = client->interrupted; /* which may have come in between */
    return 0;
}

static int hang_up(struct ring_client *client, int code)
{
    client->closed = true;
    shutdown(client->socket_fd, SHUT_RDWR);
    return ring_fail(code, NULL);
}

static int wait_for(struct ring_client *client, short events, uint64_t deadline_ms)
{
    struct pollfd wait = { .fd = client->socket_fd, .events = events };
    int ready;
    do
        ready = poll(&wait, 1, clock_left_ms(deadline_ms));
    while (ready < 0 && errno == EINTR);
    return ready > 0 ? 0 : ring_fail(RING_ETIMEOUT, "ringd did not answer in time");
}

int ring_queue_request(struct ring_client *client, const json_t *request)
{
    /* Not json_dumps(), whose memory is from whatever allocator the program has given Jansson. */
    char *frame = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&frame, &size);
    bool encoded = out && fprintf(out, "%*s", FRAME_HEADER_BYTES, "") > 0 &&
                   json_dumpf(request, out, JSON_COMPACT) == 0;
    if (!out || fclose(out) != 0 || !encoded) {
        free(frame);
        return ring_fail(RING_ENOMEM, NULL);
    }
    size -= FRAME_HEADER_BYTES;
    if (size > LOCAL_REQUEST_MAX) {
        free(frame);
        return ring_fail(RING_EINVAL, "the request has %zu bytes; the most is %zu", size,
                         LOCAL_REQUEST_MAX);
    }
    frame_write_header(frame, size);
    free(client->call.frame);
    client->call.frame = frame;
    client->call.sent = 0;
    client->call.unsent = FRAME_HEADER_BYTES + size;
    return 0;
}

int ring_write_request(struct ring_client *client, uint64_t deadline_ms)
{
    struct call *call = &client->call;
    while (call->unsent > 0) {
        ssize_t count =
            passing_send(client->socket_fd, call->frame + call->sent, call->unsent, NULL, 0);
        if (count >= 0) {
            call->sent += (size_t)count;
            call->unsent -= (size_t)count;
        } else if (errno != EAGAIN) {
            break; /* it has closed; the answer may say why */
        } else if (wait_for(client, POLLOUT, deadline_ms) != 0) {
            return RING_ETIMEOUT;
        }
    }
    return 0;
}

static int send_request(struct ring_client *client, const json_t *request, uint64_t deadline_ms)
{
    int result = ring_write_request(client, deadline_ms);
    if (result == 0)
        result = ring_queue_request(client, request);
    if (result == 0 && ring_write_request(client, deadline_ms) != 0)
        return hang_up(client, RING_ETIMEOUT); /* half a request cannot be taken back */
    return result;
}

/* Read on until client->answer is whole. */
static int read_answer(struct ring_client *client, uint64_t deadline_ms)
{
    for (;;) {
        bool in_header = client->received < FRAME_HEADER_BYTES;
        size_t size = in_header ? 0 : frame_read_header(client->answer_header);
        if (client->received == FRAME_HEADER_BYTES + size)
            return 0;
        if (size > LOCAL_ANSWER_MAX)
            return hang_up(client, RING_EPROTOCOL);
        if (size > 0 && !client->answer && !(client->answer = malloc(size)))
            return hang_up(client, RING_ENOMEM);
        int result = wait_for(client, POLLIN, deadline_ms);
        if (result != 0)
            return result;
        char *to = in_header ? client->answer_header + client->received
                             : client->answer + (client->received - FRAME_HEADER_BYTES);
        size_t wanted = FRAME_HEADER_BYTES + size - client->received;
        ssize_t count = passing_receive(client->socket_fd, to, wanted, client->fds, PASSING_FDS_MAX,
                                        &client->fd_count);
        if (count <= 0)
            return hang_up(client, RING_ECLOSED);
        client->received += (size_t)count;
    }
}

int ring_await_answer(struct ring_client *client, uint64_t deadline_ms, json_t **answer)
{
    for (;;) {
        while (client->received == 0 && client->fd_count > 0)
            close(client->fds[--client->fd_count]);
        int result = read_answer(client, deadline_ms);
        if (result != 0)
            return result;
        *answer =
            json_loadb(client->answer, client->received - FRAME_HEADER_BYTES, JSON_ALLOW_NUL, NULL);
        free(client->answer);
        client->answer = NULL;
        client->received = 0;
        if (!*answer)
            return hang_up(client, RING_EPROTOCOL);
        json_int_t id = number_at(*answer, "id");
        if (id == client->request_id || id == 0)
            return 0;
        json_decref(*answer);
        *answer = NULL;
    }
}

static int request_once(struct ring_client *client, const struct request *request, int timeout_ms,
                        json_t **reply, int *fds, size_t fd_count)
{
    client->refused = false;
    if (reply)
        *reply = NULL;
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    if (client->closed || ring_is_dropped(client))
        return ring_fail(RING_ECLOSED, NULL);
    struct request marked = *request;
    marked.control = control;
    json_t *json = request_encode(&marked, ++client->request_id);
    int result = json ? send_request(client, json, deadline_ms) : ring_fail(RING_ENOMEM, NULL);
    json_decref(json);

    json_t *answer = NULL;
    if (result == 0)
        result = ring_await_answer(client, deadline_ms, &answer);
    if (result != 0)
        return result;

    const char *error = json_string_value(json_object_get(answer, "error"));
    if (error) {
        client->refused = !json_is_true(json_object_get(answer, "passing"));
        result = ring_fail(RING_EFAILED, "%s", error);
    } else if (client->fd_count != fd_count) {
        result = ring_fail(RING_ENOMEM, "this process has no descriptors to spare");
    } else {
        for (size_t i = 0; i < fd_count; i++)
            fds[i] = client->fds[i];
        client->fd_count = 0;
        json_object_del(answer, "id");
        if (reply)
            *reply = json_incref(answer);
    }
    json_decref(answer);
    return result;
}

bool ring_failure_may_pass(const struct ring_client *client, int result)
{
    return result == RING_ECLOSED || result == RING_ETIMEOUT ||
           (result == RING_EFAILED && !client->refused);
}

void ring_set_patience(struct ring_client *client, int patience_ms)
{
    client->patience_ms = patience_ms;
}

int ring_request_fds(struct ring_client *client, const struct request *request, int timeout_ms,
                     json_t **reply, int *fds, size_t fd_count)
{
    uint64_t give_up_ms = clock_deadline_ms(client->patience_ms);
    for (bool last = client->patience_ms == 0;; last = clock_left_ms(give_up_ms) == 0) {
        int result = request_once(client, request, timeout_ms, reply, fds, fd_count);
        if (last || client->interrupted || !ring_failure_may_pass(client, result))
            return result;
        if ((!client->closed || ring_reconnect(client) != 0) && clock_left_ms(give_up_ms) != 0)
            usleep(RETRY_US);
    }
}

int ring_request(struct ring_client *client, const struct request *request, int timeout_ms,
                 json_t **reply)
{
    return ring_request_fds(client, request, timeout_ms, reply, NULL, 0);
}

void ring_interrupt(struct ring_client *client)
{
    client->interrupted = true;
    shutdown(client->socket_fd, SHUT_RDWR);
}
