/* Keeping a node in its ring while the machines' addresses change. */
#include "daemon/cluster/roaming.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/net/beacon.h"
#include "daemon/net/interfaces.h"
#include "daemon/shortage.h"
#include "lib/base/clock.h"

enum {
    DATAGRAMS_A_BEAT = NODES_MAX,
    VISITS_MAX = 32, /* at once, on the word of beacons */
};

int roaming_open(struct roaming *roaming, struct error *error)
{
    roaming->interfaces = interfaces_watch();
    roaming->beacons = -1;
    roaming->open = roaming->unchecked = roaming->interfaces >= 0;
    if (!roaming->open)
        return error_set(error, "cannot watch the network interfaces: %s", shortage_explain(errno));
    return 0;
}

static void close_beacons(struct roaming *roaming)
{
    if (roaming->beacons >= 0)
        close(roaming->beacons);
    roaming->beacons = -1;
}

void roaming_close(struct roaming *roaming)
{
    if (!roaming->open)
        return;
    close(roaming->interfaces);
    close_beacons(roaming);
    roaming->open = false;
}

bool roaming_find_peer(const struct view *view, uint64_t self, struct address *peer)
{
    struct error error;
    for (unsigned i = 0; view && i < view->count; i++) {
        if (view->nodes[i].id != self &&
            address_parse(peer, view->nodes[i].address, false, &error) == 0)
            return true;
    }
    return false;
}

/* Looking takes a descriptor, and without one every address would seem to have gone. */
static bool can_look(void)
{
    int fd = dup(STDERR_FILENO);
    return fd >= 0 ? close(fd) == 0 : !shortage_note(errno);
}

bool roaming_follow(struct roaming *roaming)
{
    const struct membership *membership = roaming->membership;
    const struct view *view = membership->saved.view;
    bool reached = membership->live && view->member_count > 1;
    if (membership->started)
        advertise_tick(roaming->own, reached);
    roaming->unchecked |= interfaces_changed(roaming->interfaces);
    if (!roaming->unchecked || !can_look())
        return false;
    roaming->unchecked = false;
    struct address peer;
    bool has_peer = roaming_find_peer(view, membership->self.id, &peer);
    /* Only a view can tell that the others reach the address that the node has now. */
    reached = reached && membership_working(membership) &&
              strcmp(view->nodes[membership->position].address, roaming->own->text) == 0;
    struct address before = roaming->own->address;
    bool troubled = roaming->own->trouble.text[0] != '\0';
    return advertise_follow(roaming->own, has_peer ? &peer : NULL, reached) &&
           (troubled || !address_same_host(&before, &roaming->own->address));
}

void roaming_moved(struct roaming *roaming)
{
    close_beacons(roaming);
    endpoint_drop_stranded(roaming->peers->endpoint);
}

static void on_visited(void *context, const struct connection *connection)
{
    struct roaming *roaming = context;
    roaming->visits--;
    if (connection->open && connection->peer_id != roaming->membership->self.id)
        membership_greet(roaming->membership, clock_now_ms(), connection->peer_id);
}

static void hear_beacons(struct roaming *roaming)
{
    const struct membership *membership = roaming->membership;
    uint64_t id = 0;
    struct address address;
    for (unsigned i = 0;
         i < DATAGRAMS_A_BEAT &&
         beacon_receive(roaming->beacons, &roaming->peers->endpoint->key.secret, &id, &address);
         i++) {
        if (id != membership->self.id && view_find(membership->saved.view, id) &&
            !peers_in_touch(roaming->peers, id) && roaming->visits < VISITS_MAX) {
            roaming->visits++;
            peers_visit(roaming->peers, &address, on_visited, roaming);
        }
    }
}

static bool has_moved(const struct roaming *roaming)
{
    const struct membership *membership = roaming->membership;
    const struct node_record *record = view_find(membership->saved.view, membership->self.id);
    struct address known;
    struct error error;
    return record && address_parse(&known, record->address, false, &error) == 0 &&
           !address_same_host(&known, &roaming->own->address);
}

/* To each port that the other nodes have, which is nearly always one. */
static void send_beacons(const struct roaming *roaming)
{
    const struct view *view = roaming->membership->saved.view;
    unsigned ports[NODES_MAX];
    for (unsigned i = 0; i < view->count; i++) {
        char host[ADDRESS_HOST_SIZE];
        struct error error;
        ports[i] = ADDRESS_DEFAULT_PORT;
        address_split(view->nodes[i].address, host, &ports[i], &error);
        unsigned first = 0;
        while (ports[first] != ports[i])
            first++;
        if (first == i)
            beacon_send(roaming->beacons, roaming->own, ports[i],
                        &roaming->peers->endpoint->key.secret, roaming->membership->self.id);
    }
}

void roaming_tick(struct roaming *roaming, uint64_t now_ms)
{
    const struct membership *membership = roaming->membership;
    const struct view *view = membership->saved.view;
    bool out = !membership_quorate(membership);
    if (!membership->started || !view || address_is_loopback(&roaming->own->address) ||
        (!out && view->count == view->member_count)) {
        close_beacons(roaming);
        return;
    }
    if (roaming->beacons < 0)
        roaming->beacons = beacon_open(roaming->own);
    if (roaming->beacons < 0)
        return;
    hear_beacons(roaming);
    if (out && now_ms >= roaming->next_beacon_ms && has_moved(roaming)) {
        roaming->next_beacon_ms = now_ms + membership->timing.failure_ms;
        send_beacons(roaming);
    }
}
