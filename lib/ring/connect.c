/* Finding the daemon's socket, and connecting to it. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/ring/call.h"

static int explain_denial(const char *path)
{
    struct stat status;
    bool visible = stat(path, &status) == 0;
    if (visible && (status.st_mode & S_IWGRP) == 0)
        return ring_fail(RING_EDENIED,
                         "cannot use %s: it admits only its owner; set socket_group in ringd.conf",
                         path);
    const struct group *group = visible ? getgrgid(status.st_gid) : NULL;
    const struct passwd *user = getpwuid(geteuid());
    return ring_fail(
        RING_EDENIED,
        "cannot use %s: Permission denied; run \"sudo usermod -aG %s %s\" and log in again", path,
        group ? group->gr_name : ACCOUNT_OF_SERVICE, user ? user->pw_name : "$USER");
}

static int connect_to(struct ring_client *client, const char *path)
{
    if (path[0] == '\0' || strlen(path) >= sizeof((struct sockaddr_un *)NULL)->sun_path)
        return ring_fail(RING_EINVAL, "the socket's path \"%s\" must have 1 to %zu bytes", path,
                         sizeof((struct sockaddr_un *)NULL)->sun_path - 1);
    text_copy(client->socket_path, sizeof client->socket_path, path);
    client->socket_fd = ring_dial(client);
    int failure = errno;
    if (client->socket_fd >= 0)
        return 0;
    if (failure == EMFILE || failure == ENFILE || failure == ENOMEM || failure == ENOBUFS)
        return ring_fail(RING_ENOMEM, "cannot make a socket: %s", strerror(failure));
    if (failure == EACCES)
        return explain_denial(path);
    return ring_fail(RING_ENODAEMON,
                     "cannot reach ringd at %s: %s; start ringd, or try \"systemctl status ringd\"",
                     path, strerror(failure));
}

static int connect_by_default(struct ring_client *client)
{
    const char *named = getenv("RING_SOCKET");
    if (named && named[0] != '\0')
        return connect_to(client, named);
    struct paths own;
    paths_default(&own);
    return connect_to(client, own.socket) == 0 ? 0 : connect_to(client, PATHS_SYSTEM_SOCKET);
}

int ring_connect(const char *socket_path, struct ring_client **out)
{
    *out = NULL;
    struct ring_client *client = calloc(1, sizeof *client);
    if (!client)
        return ring_fail(RING_ENOMEM, NULL);
    client->call.epoll_fd = -1;
    int result = socket_path ? connect_to(client, socket_path) : connect_by_default(client);
    if (result == 0)
        *out = client;
    else
        free(client);
    return result;
}

void ring_close(struct ring_client *client)
{
    if (!client)
        return;
    reader_close(&client->reader);
    ring_detach(client);
    ring_call_clear(&client->call);
    while (client->fd_count > 0)
        close(client->fds[--client->fd_count]);
    close(client->socket_fd);
    free(client->opening_ranks);
    free(client->answer);
    free(client);
}

const char *ring_socket_path(const struct ring_client *client)
{
    return client->socket_path;
}

int ring_socket_fd(const struct ring_client *client)
{
    return client->socket_fd;
}
