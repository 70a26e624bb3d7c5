/* The local socket. */
#include "daemon/clients/local.h"

#include <grp.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/supervisor/node.h"
#include "daemon/supervisor/requests.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/object.h"
#include "lib/base/passing.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/ring/protocol.h"

enum {
    CLIENTS_MAX = 1024,
    PARTIAL_TIMEOUT_MS = 5000, /* for the rest of a request that has begun */
};

#define UNFINISHED_BYTES_MAX (16 * MIB) /* of requests that have begun, over all clients */
#define SMALL_REQUEST_BYTES (4 * KIB)   /* is taken even beyond that */

static void forget_deferred(struct local_client *client)
{
    client->node->local.deferred_count -= client->deferred != NULL;
    json_decref(client->deferred);
    client->deferred = NULL;
}

void local_defer(struct local_client *client, json_t *request, local_handler *retry)
{
    json_incref(request);
    forget_deferred(client);
    client->deferred = request;
    client->retry = retry;
    client->node->local.deferred_count++;
}

void local_retry_deferred(struct node *node)
{
    struct local_client *client;
    if (node->local.deferred_count == 0)
        return;
    TAILQ_FOREACH (client, &node->local.clients, in_node) {
        json_t *request = json_incref(client->deferred);
        if (request)
            client->retry(node, client, request);
        json_decref(request);
    }
}

void local_reply_fds(struct local_client *client, json_t *answer, const int *fds, size_t fd_count)
{
    struct stream *stream = &client->stream;
    answer = answer ? answer : json_object();
    json_object_set_new(answer, "id", json_integer(client->request_id));
    char *text = must(json_dumps(answer, JSON_COMPACT));
    json_decref(answer);
    forget_deferred(client);

    uint32_t size = (uint32_t)strlen(text);
    /* Descriptors go with the length, which fits unless the client has left answers unread. */
    if (fd_count == 0)
        bytes_append(&stream->out, &size, sizeof size);
    else if (stream->out.size > 0 ||
             passing_send(stream->fd, &size, sizeof size, fds, fd_count) != sizeof size)
        stream_end(stream, ENOBUFS);
    stream_write(stream, text, size);
    free(text);
}

void local_reply(struct local_client *client, json_t *answer)
{
    local_reply_fds(client, answer, NULL, 0);
}

void local_fail(struct local_client *client, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    json_t *text = json_string(error.text);
    local_reply(client,
                json_pack("{s:o}", "error", text ? text : json_string("the request failed")));
}

static void serve(struct local_client *client, const unsigned char *bytes, size_t size)
{
    json_t *request = json_loadb((const char *)bytes, size, JSON_ALLOW_NUL, NULL);
    uint64_t version = unsigned_at(request, "version");
    forget_deferred(client);
    client->request_id = (json_int_t)unsigned_at(request, "id");
    client->spoken = true;
    client->partial_ms = 0;
    if (version == 0)
        stream_end(&client->stream, EPROTO);
    else if (version > LOCAL_VERSION)
        local_fail(client,
                   "this ringd (" RINGD_VERSION ") is older than the program; restart ringd");
    else
        requests_serve(client->node, client, request);
    json_decref(request);
}

/* A client that does not read its answers gets no more until it does. */
static void serve_waiting(void *context)
{
    struct local_client *client = context;
    struct stream *stream = &client->stream;
    unsigned char *bytes;
    size_t size;
    while (stream->out.size == 0 && stream_take_frame(stream, LOCAL_REQUEST_MAX, &bytes, &size))
        serve(client, bytes, size);
    stream_pause(stream, stream->out.size > 0);
    if (stream->in.size == 0)
        return;

    size_t unfinished = 0;
    const struct local_client *other;
    TAILQ_FOREACH (other, &client->node->local.clients, in_node)
        unfinished += other->stream.in.size;
    if (unfinished > UNFINISHED_BYTES_MAX && stream->in.size > SMALL_REQUEST_BYTES)
        stream_end(stream, ENOBUFS);
}

static void on_closed(void *context, int error)
{
    (void)error;
    struct local_client *client = context;
    struct node *node = client->node;
    forget_deferred(client);
    TAILQ_REMOVE(&node->local.clients, client, in_node);
    node->local.count--;
    if (!node->exiting)
        requests_client_gone(node, client);
    free(client);
}

static void drop(struct local_client *client)
{
    stream_abandon(&client->stream);
    on_closed(client, 0);
}

static int on_connection(sd_event_source *source, int listener, uint32_t ready, void *context)
{
    static const struct stream_events events = { serve_waiting, serve_waiting, on_closed };
    (void)source;
    (void)ready;
    struct node *node = context;
    struct local *local = &node->local;
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return 0;
    struct local_client *client = TAILQ_FIRST(&local->clients);
    while (local->count >= CLIENTS_MAX && client && client->spoken)
        client = TAILQ_NEXT(client, in_node);
    if (local->count >= CLIENTS_MAX && client)
        drop(client);

    client = must(calloc(1, sizeof *client));
    *client = (struct local_client){ .node = node, .id = ++local->next_id, .slot = -1 };
    stream_open(&client->stream, node->loop, fd, PRIORITY_OTHERS, &events, client);
    TAILQ_INSERT_TAIL(&local->clients, client, in_node);
    if (++local->count > CLIENTS_MAX) {
        local_fail(client, "ringd has %d clients, which is the most; close some", CLIENTS_MAX);
        drop(client);
    }
    return 0;
}

/* A socket file outlives a daemon that was killed, and only then may be replaced. */
static int clear_stale_socket(const struct sockaddr_un *address, struct error *error)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return error_set(error, "%s exists and is not a socket; choose another --socket",
                         address->sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool stale = connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 &&
                 errno == ECONNREFUSED;
    close(fd);
    if (!stale)
        return error_set(error, "another ringd has the socket %s; give this one its own --socket",
                         address->sun_path);
    unlink(address->sun_path);
    return 0;
}

static int admit_group(const struct config *config, struct error *error)
{
    bool chosen = config->socket_group[0] != '\0';
    if (!chosen && strcmp(config->socket, PATHS_SYSTEM_SOCKET) != 0)
        return 0;
    const char *name = chosen ? config->socket_group : PATHS_SERVICE_ACCOUNT;
    const struct group *group = getgrnam(name);
    if (!group)
        return chosen ? error_set(error, "socket_group: there is no group %s; add it with groupadd",
                                  name)
                      : 0;
    if (chown(config->socket, (uid_t)-1, group->gr_gid) != 0 || chmod(config->socket, 0660) != 0)
        return error_set(
            error, "cannot give the socket to group %s: %s; ringd's user must be in that group",
            name, strerror(errno));
    return 0;
}

int local_open(struct node *node, struct error *error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const char *path = node->config.socket;
    if (!text_copy(address.sun_path, sizeof address.sun_path, path))
        return error_set(error, "%s is too long for a socket's path; choose a shorter --socket",
                         path);
    if (clear_stale_socket(&address, error) != 0)
        return -1;
    file_make_parent(path, 0755);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(0177);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) != 0)
        return error_set(error, "cannot listen on the socket %s: %s; choose another with --socket",
                         path, strerror(errno));
    sd_event_add_io(node->loop, &node->local.listener, fd, EPOLLIN, on_connection, node);
    sd_event_source_set_io_fd_own(must(node->local.listener), true);
    return admit_group(&node->config, error);
}

void local_close(struct node *node)
{
    struct local *local = &node->local;
    if (local->listener)
        unlink(node->config.socket);
    local->listener = sd_event_source_disable_unref(local->listener);
    struct local_client *next;
    for (struct local_client *client = TAILQ_FIRST(&local->clients); client; client = next) {
        next = TAILQ_NEXT(client, in_node);
        drop(client);
    }
}

struct local_client *local_find(struct node *node, uint64_t id)
{
    struct local_client *client = TAILQ_FIRST(&node->local.clients);
    while (client && client->id != id)
        client = TAILQ_NEXT(client, in_node);
    return client;
}

void local_tick(struct node *node, uint64_t elapsed_ms)
{
    struct local_client *client;
    TAILQ_FOREACH (client, &node->local.clients, in_node) {
        client->partial_ms = client->stream.in.size > 0 ? client->partial_ms + elapsed_ms : 0;
        if (client->partial_ms >= PARTIAL_TIMEOUT_MS)
            stream_end(&client->stream, ETIMEDOUT);
        if (client->slot >= 0 && node->memory.books.ledger->clients[client->slot].broken) {
            log_sparingly(LOG_WARNING, "dropped a client that overwrote its queue of messages");
            stream_end(&client->stream, EPROTO);
        }
    }
}
