/* Which paths to other nodes are checked for large packets, and when. */
#include "daemon/cluster/peer_paths.h"

#include <errno.h>

#include "daemon/warnings.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    SERVE_TIMEOUTS = 3,
    SERVE_MIN_MS = 3000,
};

static const struct node_record *find_node(const struct peer_paths *paths, uint64_t id)
{
    const struct view *view = paths->links->membership->saved.view;
    return view ? view_find(view, id) : NULL;
}

static void on_done(void *context)
{
    struct peer_path *path = context;
    struct peer_paths *paths = path->paths;
    path->drops = path->check.verdict == PATH_DROPS_LARGE;
    path->expires_ms = clock_now_ms() + paths->peers->endpoint->failure_ms;
    if (path->wanted && !path->drops)
        paths->passed(paths->context);
}

static struct peer_path *find(struct peer_paths *paths, uint64_t peer)
{
    for (unsigned i = 0; i < PEER_PATHS_MAX; i++) {
        if (paths->list[i].peer == peer)
            return &paths->list[i];
    }
    return NULL;
}

/* The entry for that node, begun if need be; or NULL if there is no room. */
static struct peer_path *check(struct peer_paths *paths, const struct node_record *peer)
{
    struct peer_path *path = find(paths, peer->id);
    struct address address;
    struct error error;
    if (path || !(path = find(paths, 0)))
        return path;
    if (address_parse(&address, peer->address, false, &error) != 0)
        return NULL;
    *path = (struct peer_path){
        .paths = paths,
        .peer = peer->id,
        .check = { .endpoint = paths->peers->endpoint,
                   .address = address,
                   .done = on_done,
                   .context = path },
    };
    text_copy(path->name, sizeof path->name, peer->name);
    path_check_begin(&path->check);
    return path;
}

bool peer_paths_passed(struct peer_paths *paths, const struct node_record *peer)
{
    struct peer_path *path = check(paths, peer);
    if (!path)
        return false;
    path->wanted = path->check.verdict != PATH_NOT_BLAMED;
    return !path->wanted;
}

static void echo(struct connection *connection, const unsigned char *bytes, size_t size)
{
    connection_send(connection, bytes, size);
}

/* A dialler that has had its echo closes in order. */
static void on_served(struct connection *connection)
{
    struct peer_paths *paths = connection->owner;
    const struct node_record *peer = find_node(paths, connection->peer_id);
    int error = connection->stream.error;
    if (peer && (error == ECONNRESET || error == ETIMEDOUT))
        check(paths, peer);
}

static const struct connection_events served_events = { .record = echo, .closed = on_served };

void peer_paths_serve(struct peer_paths *paths, struct connection *connection)
{
    connection_adopt(connection, &served_events, paths);
    sd_event_source_set_priority(connection->stream.source, PRIORITY_RING);
    connection->deadline_ms =
        clock_now_ms() + MAX(SERVE_TIMEOUTS * connection->endpoint->failure_ms, SERVE_MIN_MS);
}

static void end_overdue_echoes(struct peer_paths *paths, uint64_t now_ms)
{
    struct connection *connection;
    TAILQ_FOREACH (connection, &paths->peers->endpoint->connections, in_endpoint) {
        if (connection->events == &served_events && now_ms >= connection->deadline_ms)
            connection_end(connection, ETIMEDOUT);
    }
}

static void check_neighbour(struct peer_paths *paths, enum side side)
{
    const struct membership *membership = paths->links->membership;
    const struct link_plan *plan = &paths->links->plans[side];
    const struct node_record *neighbour =
        view_neighbour(membership->saved.view, membership->self.rank, side);
    bool new_link = plan->name.born != 0 && !link_name_equal(plan->name, paths->checked[side]);
    paths->checked[side] = plan->name;
    if (neighbour->id != membership->self.id &&
        (new_link ||
         (!membership_quorate(membership) && peers_in_touch(paths->peers, neighbour->id))))
        check(paths, neighbour);
}

void peer_paths_tick(struct peer_paths *paths, uint64_t now_ms)
{
    const struct membership *membership = paths->links->membership;
    for (unsigned i = 0; i < PEER_PATHS_MAX; i++) {
        struct peer_path *path = &paths->list[i];
        path_check_tick(&path->check, now_ms);
        if (path->peer == 0 || path->check.connection || now_ms < path->expires_ms)
            continue;
        if (path->drops && (!membership->saved.view || find_node(paths, path->peer)))
            path_check_begin(&path->check);
        else
            *path = (struct peer_path){ 0 };
    }
    end_overdue_echoes(paths, now_ms);
    for (unsigned side = 0; side < SIDE_COUNT && membership->started && membership->saved.view;
         side++)
        check_neighbour(paths, side);
}

void peer_paths_warn(const struct peer_paths *paths, json_t *warnings)
{
    for (unsigned i = 0; i < PEER_PATHS_MAX; i++) {
        const struct peer_path *path = &paths->list[i];
        if (!path->drops)
            continue;
        struct error words;
        path_describe(&words, paths->links->membership->self.name, path->name);
        json_object_set_new(warnings_add(warnings, WARNING_LARGE_PACKETS, "%s", words.text), "peer",
                            json_string(path->name));
    }
}

void peer_paths_close(struct peer_paths *paths)
{
    for (unsigned i = 0; i < PEER_PATHS_MAX; i++)
        path_check_cancel(&paths->list[i].check);
}
