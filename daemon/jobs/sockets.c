/* The sockets of agents and tethers. */
#include "daemon/jobs/sockets.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

/* By way of a descriptor, since the directory's own path may be too long for an address. */
static int open_socket(const struct sockets *sockets, const char *name, bool listens)
{
    int directory = open(sockets->directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    text_append(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%s", directory, name);
    const struct sockaddr *to = (const struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool done =
        fd >= 0 && (listens ? bind(fd, to, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0
                            : connect(fd, to, sizeof address) == 0);
    int failure = errno;
    if (fd >= 0 && !done)
        close(fd);
    close(directory);
    errno = failure;
    return done ? fd : -1;
}

int sockets_connect(const struct sockets *sockets, const char *name)
{
    return open_socket(sockets, name, false);
}

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct sockets *sockets, const char *prefix, const char *name)
{
    struct path path = { "" };
    text_append(path.text, sizeof path.text, "%s/%s%s", sockets->directory, prefix, name);
    return path;
}

struct account_name sockets_owner(const struct sockets *sockets, const char *name)
{
    struct account_name owner = { "" };
    if (readlink(path_of(sockets, ".", name).text, owner.text, sizeof owner.text - 1) < 0)
        text_copy(owner.text, sizeof owner.text, ACCOUNT_OF_SERVICE);
    return owner;
}

void sockets_remove(const struct sockets *sockets, const char *name)
{
    unlink(path_of(sockets, "", name).text);
    unlink(path_of(sockets, ".", name).text);
}

/* A link cannot be empty, and no account has this name. */
static bool set_owner(const struct sockets *sockets, const char *name,
                      const struct account_name *owner)
{
    struct path path = path_of(sockets, ".", name);
    unlink(path.text);
    return symlink(owner->text[0] != '\0' ? owner->text : "/", path.text) == 0;
}

static void forget(struct socket_watch *watch)
{
    wire_close(&watch->wire);
    LIST_REMOVE(watch, link);
    watch->sockets->count--;
    free(watch);
}

static void on_frame(void *context, const struct frame *frame)
{
    const struct socket_watch *watch = context;
    watch->sockets->hooks.heard(watch->sockets->hooks.context, watch->name, frame);
}

static void look_again(void *context);

/* Only a refusal shows that its process has gone: a connection may break for other reasons. */
static void look(struct socket_watch *watch)
{
    static const struct wire_events events = { on_frame, look_again };
    struct sockets *sockets = watch->sockets;
    int fd = sockets_connect(sockets, watch->name);
    if (fd >= 0) {
        wire_open(&watch->wire, sockets->loop, fd, &events, watch);
        sockets->hooks.found(sockets->hooks.context, watch->name);
    } else if (errno == ECONNREFUSED || errno == ENOENT) {
        sockets->hooks.lost(sockets->hooks.context, watch->name, errno == ECONNREFUSED);
        forget(watch);
    }
}

static void look_again(void *context)
{
    struct socket_watch *watch = context;
    if (watch->wire.stream.error == 0 || watch->wire.stream.error == ECONNRESET)
        look(watch);
}

static void add_watch(struct sockets *sockets, const char *name)
{
    struct socket_watch *watch = must(calloc(1, sizeof *watch));
    watch->sockets = sockets;
    text_copy(watch->name, sizeof watch->name, name);
    LIST_INSERT_HEAD(&sockets->watches, watch, link);
    sockets->count++;
    look(watch);
}

int sockets_listen(struct sockets *sockets, const char *name, const struct account_name *owner)
{
    mkdir(sockets->directory, 0700);
    int fd = open_socket(sockets, name, true);
    if (fd >= 0 && owner && !set_owner(sockets, name, owner)) {
        int failure = errno;
        close(fd);
        sockets_remove(sockets, name);
        errno = failure;
        return -1;
    }
    if (fd >= 0)
        add_watch(sockets, name);
    return fd;
}

struct socket_watch *sockets_find(const struct sockets *sockets, const char *name)
{
    struct socket_watch *watch = LIST_FIRST(&sockets->watches);
    while (watch && strcmp(watch->name, name) != 0)
        watch = LIST_NEXT(watch, link);
    return watch;
}

void sockets_tick(struct sockets *sockets)
{
    for (struct socket_watch *watch = LIST_FIRST(&sockets->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        if (!wire_is_open(&watch->wire))
            look(watch);
    }
}

static void visit_all(struct sockets *sockets, void (*visit)(struct sockets *, const char *))
{
    DIR *directory = opendir(sockets->directory);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_name[0] != '.' && strlen(entry->d_name) < SOCKET_NAME_SIZE)
            visit(sockets, entry->d_name);
    }
    if (directory)
        closedir(directory);
}

void sockets_open(struct sockets *sockets, sd_event *loop, const char *socket,
                  const struct sockets_hooks *hooks)
{
    *sockets = (struct sockets){ .loop = loop, .hooks = *hooks };
    text_append(sockets->directory, PATH_MAX, "%s" AGENT_SOCKETS_SUFFIX, socket);
    mkdir(sockets->directory, 0700);
    visit_all(sockets, add_watch);
}

static void remove_one(struct sockets *sockets, const char *name)
{
    sockets_remove(sockets, name);
}

void sockets_close(struct sockets *sockets, bool for_good)
{
    for (struct socket_watch *watch = LIST_FIRST(&sockets->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        forget(watch);
    }
    if (for_good) {
        visit_all(sockets, remove_one);
        rmdir(sockets->directory);
    }
}
