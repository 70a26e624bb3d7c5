/* The local socket. */
#include "daemon/clients/local.h"

#include <errno.h>
#include <grp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/net/listener.h"
#include "daemon/shortage.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/frame.h"
#include "lib/base/object.h"
#include "lib/base/passing.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

enum {
    CLIENTS_MAX = 3072,
    USERS_MAX = 2048,          /* of them; the rest is kept for ringd's own programs */
    SILENT_MAX = 1024,         /* that have yet to make a request; the oldest makes room */
    PARTIAL_TIMEOUT_MS = 5000, /* for the rest of a request that has begun */
};

#define UNFINISHED_BYTES_MAX (16 * MIB) /* of requests that have begun, over all clients */
#define SMALL_REQUEST_BYTES (4 * KIB)   /* is taken even beyond that */

void local_resume(struct local_client *client)
{
    client->local->deferred_count -= client->retry != NULL;
    client->retry = NULL;
}

static void forget_request(struct local_client *client)
{
    local_resume(client);
    client->patience_ms = 0;
    json_decref(client->request_json);
    json_decref(client->draft);
    client->request_json = client->draft = NULL;
}

void local_defer(struct local_client *client, local_handler *retry, void *context)
{
    client->local->deferred_count += client->retry == NULL;
    client->retry = retry;
    client->retry_context = context;
}

void local_retry_deferred(struct local *local)
{
    struct local_client *client;
    if (local->deferred_count == 0)
        return;
    TAILQ_FOREACH (client, &local->clients, in_list) {
        if (client->retry)
            client->retry(client->retry_context, client);
    }
}

void local_reply_fds(struct local_client *client, json_t *answer, const int *fds, size_t fd_count)
{
    struct stream *stream = &client->stream;
    answer = answer ? answer : json_object();
    json_object_set_new(answer, "id", json_integer(client->request_id));
    char *text = must(json_dumps(answer, JSON_COMPACT));
    json_decref(answer);
    forget_request(client);

    size_t size = strlen(text);
    char header[FRAME_HEADER_BYTES];
    frame_write_header(header, size);
    /* Descriptors go with the header, which fits unless the client has left answers unread. */
    if (fd_count == 0)
        bytes_append(&stream->out, header, sizeof header);
    else if (stream->out.size > 0 ||
             passing_send(stream->fd, header, sizeof header, fds, fd_count) != sizeof header)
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
    error_vset(&error, format, arguments);
    va_end(arguments);
    json_t *text = json_string(error.text);
    local_reply(client,
                json_pack("{s:o}", "error", text ? text : json_string("the request failed")));
}

/* Count a client as what its first request says that it is. Returns false if there is no room. */
static bool admit(struct local_client *client, bool control)
{
    struct local *local = client->local;
    if (client->spoken)
        return true;
    if (!control && local->user_count >= USERS_MAX)
        return false;
    client->spoken = true;
    client->user = !control;
    local->silent_count--;
    local->user_count += client->user;
    return true;
}

static void serve(struct local_client *client, const unsigned char *bytes, size_t size)
{
    forget_request(client);
    json_t *json = client->request_json =
        json_loadb((const char *)bytes, size, JSON_ALLOW_NUL, NULL);
    uint64_t version = unsigned_at(json, "version");
    client->request_id = (json_int_t)unsigned_at(json, "id");
    client->partial_ms = 0;
    if (version == 0)
        stream_end(&client->stream, EPROTO);
    else if (!admit(client, json_is_true(json_object_get(json, "control"))))
        local_fail(client, "ringd has %d clients, which is the most; close some", USERS_MAX);
    else if (version > LOCAL_VERSION)
        local_fail(client,
                   "this ringd (" RINGD_VERSION ") is older than the program; restart ringd");
    else if (!request_decode(json, &client->request))
        local_fail(client,
                   "this ringd (" RINGD_VERSION ") does not know the request \"%s\"; upgrade it",
                   text_at(json, "op"));
    else
        client->local->hooks.serve(client->local->hooks.context, client);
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
    TAILQ_FOREACH (other, &client->local->clients, in_list)
        unfinished += other->stream.in.size;
    if (unfinished > UNFINISHED_BYTES_MAX && stream->in.size > SMALL_REQUEST_BYTES)
        stream_end(stream, ENOBUFS);
}

static void on_closed(void *context, int error)
{
    (void)error;
    struct local_client *client = context;
    struct local *local = client->local;
    forget_request(client);
    TAILQ_REMOVE(&local->clients, client, in_list);
    local->count--;
    local->silent_count -= !client->spoken;
    local->user_count -= client->user;
    if (local->listener)
        local->hooks.gone(local->hooks.context, client);
    free(client);
}

static void drop(struct local_client *client)
{
    stream_abandon(&client->stream);
    on_closed(client, 0);
}

static void on_connection(void *context, sd_event *loop, int fd)
{
    static const struct stream_events events = { serve_waiting, serve_waiting, on_closed };
    struct local *local = context;
    struct local_client *client = TAILQ_FIRST(&local->clients);
    bool full = local->count >= CLIENTS_MAX || local->silent_count >= SILENT_MAX;
    while (full && client && client->spoken)
        client = TAILQ_NEXT(client, in_list);
    if (full && client)
        drop(client);

    client = must(calloc(1, sizeof *client));
    *client = (struct local_client){
        .local = local, .id = ++local->next_id, .slot = -1, .peer = { 0, (uid_t)-1, (gid_t)-1 }
    };
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->peer, &(socklen_t){ sizeof client->peer });
    stream_open(&client->stream, loop, fd, PRIORITY_OTHERS, &events, client);
    TAILQ_INSERT_TAIL(&local->clients, client, in_list);
    struct error error;
    local->silent_count++;
    if (++local->count > CLIENTS_MAX) {
        local_fail(client, "ringd has %d clients, which is the most; close some", CLIENTS_MAX);
        drop(client);
    } else if (!shortage_note(client->stream.error) && shortage_check(CLAIM_CLIENT, &error) != 0) {
        local_fail(client, "%s", error.text);
        drop(client);
    }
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

static int admit_group(const char *path, const char *chosen_group, struct error *error)
{
    bool chosen = chosen_group[0] != '\0';
    if (!chosen && strcmp(path, PATHS_SYSTEM_SOCKET) != 0)
        return 0;
    const char *name = chosen ? chosen_group : ACCOUNT_OF_SERVICE;
    const struct group *group = getgrnam(name);
    if (!group)
        return chosen ? error_set(error, "socket_group: there is no group %s; add it with groupadd",
                                  name)
                      : 0;
    if (chown(path, (uid_t)-1, group->gr_gid) != 0 || chmod(path, 0660) != 0)
        return error_set(
            error, "cannot give the socket to group %s: %s; ringd's user must be in that group",
            name, strerror(errno));
    return 0;
}

int local_open(struct local *local, sd_event *loop, const char *path, const char *group,
               const struct local_hooks *hooks, struct error *error)
{
    *local = (struct local){ .hooks = *hooks, .address.sun_family = AF_UNIX };
    TAILQ_INIT(&local->clients);
    struct sockaddr_un *address = &local->address;
    if (!text_copy(address->sun_path, sizeof address->sun_path, path))
        return error_set(error, "%s is too long for a socket's path; choose a shorter --socket",
                         path);
    if (clear_stale_socket(address, error) != 0)
        return -1;
    file_make_parent(path, 0755);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(0177);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)address, sizeof *address) == 0;
    umask(mask);
    if (!bound || listen(fd, SOMAXCONN) != 0)
        return error_set(error, "cannot listen on the socket %s: %s; choose another with --socket",
                         path, strerror(errno));
    local->listener = listener_open(loop, fd, on_connection, local);
    if (!local->listener)
        return error_set(error, "cannot listen on the socket %s: %s", path,
                         shortage_explain(errno));
    return admit_group(path, group, error);
}

void local_close(struct local *local)
{
    if (local->listener)
        unlink(local->address.sun_path);
    local->listener = sd_event_source_disable_unref(local->listener);
    struct local_client *next;
    for (struct local_client *client = TAILQ_FIRST(&local->clients); client; client = next) {
        next = TAILQ_NEXT(client, in_list);
        drop(client);
    }
}

struct local_client *local_find(struct local *local, uint64_t id)
{
    struct local_client *client = TAILQ_FIRST(&local->clients);
    while (client && client->id != id)
        client = TAILQ_NEXT(client, in_list);
    return client;
}

bool local_is_held(const struct local *local)
{
    const struct local_client *client = TAILQ_FIRST(&local->clients);
    while (client && !client->holding)
        client = TAILQ_NEXT(client, in_list);
    return client != NULL;
}

void local_tick(struct local *local, uint64_t elapsed_ms)
{
    struct local_client *client;
    TAILQ_FOREACH (client, &local->clients, in_list) {
        client->partial_ms = client->stream.in.size > 0 ? client->partial_ms + elapsed_ms : 0;
        if (client->partial_ms >= PARTIAL_TIMEOUT_MS)
            stream_end(&client->stream, ETIMEDOUT);
    }
}
