/* Who a client is. */
#include "daemon/clients/callers.h"

#include <pthread.h>
#include <pwd.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    KNOWN_MS = 10000,
    UNKNOWN_MS = 500, /* for an id that has no name, as while its directory is away */
    ENTRY_BYTES = 16384,
};

struct caller {
    LIST_ENTRY(caller) link;
    uid_t uid;
    int bell;
    struct account_name name; /* this and the next are the thread's until it is `found` */
    uint64_t until_ms;
    atomic_bool found;
};

static void *look_up(void *context)
{
    struct caller *caller = context;
    struct passwd entry, *user = NULL;
    char text[ENTRY_BYTES];
    getpwuid_r(caller->uid, &entry, text, sizeof text, &user);
    bool is_named = user != NULL && account_is_name(user->pw_name, strlen(user->pw_name));
    text_copy(caller->name.text, sizeof caller->name.text, is_named ? user->pw_name : "");
    caller->until_ms = clock_deadline_ms(is_named ? KNOWN_MS : UNKNOWN_MS);
    int bell = caller->bell;
    caller->found = true;
    eventfd_write(bell, 1);
    return NULL;
}

/* A node that is out of tasks must still let its jobs be ended. */
static struct caller *begin(struct callers *callers, uid_t uid)
{
    struct caller *caller = must(calloc(1, sizeof *caller));
    caller->uid = uid;
    caller->bell = sd_event_source_get_io_fd(callers->bell);
    LIST_INSERT_HEAD(&callers->known, caller, link);
    pthread_t thread;
    if (pthread_create(&thread, NULL, look_up, caller) == 0)
        pthread_detach(thread);
    else
        look_up(caller);
    return caller;
}

static void forget_found(struct callers *callers, uint64_t now_ms)
{
    for (struct caller *caller = LIST_FIRST(&callers->known), *next; caller; caller = next) {
        next = LIST_NEXT(caller, link);
        if (caller->found && now_ms >= caller->until_ms) {
            LIST_REMOVE(caller, link);
            free(caller);
        }
    }
}

bool callers_name(struct callers *callers, struct local_client *client)
{
    if (client->name.text[0] != '\0')
        return true;
    forget_found(callers, clock_now_ms());
    struct caller *caller = LIST_FIRST(&callers->known);
    while (caller && caller->uid != client->peer.uid)
        caller = LIST_NEXT(caller, link);
    caller = caller ? caller : begin(callers, client->peer.uid);
    if (!caller->found)
        return false;
    client->name = caller->name;
    return true;
}

bool callers_is_in_group(const struct local_client *client, gid_t group)
{
    socklen_t size = 0;
    getsockopt(client->stream.fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    gid_t *groups = must(malloc(size + 1));
    bool is_in = client->peer.gid == group;
    if (getsockopt(client->stream.fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0) {
        for (size_t i = 0; i < size / sizeof *groups; i++)
            is_in |= groups[i] == group;
    }
    free(groups);
    return is_in;
}

static int on_bell(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    (void)context;
    eventfd_t rings;
    eventfd_read(fd, &rings);
    return 0;
}

/* The bell's descriptor is never closed, since a thread may outlast the daemon's loop. */
void callers_open(struct callers *callers, sd_event *loop)
{
    sd_event_add_io(loop, &callers->bell, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), EPOLLIN, on_bell,
                    NULL);
    must(callers->bell);
}

void callers_close(struct callers *callers)
{
    forget_found(callers, UINT64_MAX);
    callers->bell = sd_event_source_disable_unref(callers->bell);
}
