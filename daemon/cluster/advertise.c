/* Which of this machine's addresses the other nodes are told, and MPI uses. */
#include "daemon/cluster/advertise.h"

#include "daemon/supervisor/node.h"
#include "lib/base/text.h"

static const char *named_interface(const struct node *node)
{
    return node->config.interface[0] != '\0' ? node->config.interface : NULL;
}

static bool adopt(struct node *node, struct address address)
{
    struct control *control = &node->control;
    if (!address_interface(&address, control->interface))
        return false;
    address_set_port(&address, address_port(&control->bound));
    control->advertised = address;
    address_format(&address, node->self.address, sizeof node->self.address);
    return true;
}

static bool move(struct node *node, const struct address *address)
{
    if (address_same_host(address, &node->control.advertised))
        return true;
    if (!adopt(node, *address))
        return false;
    log_say(LOG_INFO, "other nodes reach this one at %s, on %s", node->self.address,
            node->control.interface);
    text_copy(node->membership.self.address, NODE_ADDRESS_SIZE, node->self.address);
    engine_kill(node, NULL); /* the next one uses that address */
    return true;
}

/* This node's address on the interface that leads to `peer`, in its family if that is allowed. */
static bool find_way(const struct node *node, const struct address *peer, struct address *address)
{
    sa_family_t family = node->control.family;
    if (family == AF_UNSPEC)
        family = peer->any.sa_family;
    if (named_interface(node))
        return address_of_interface(address, named_interface(node), family);
    char interface[IF_NAMESIZE];
    return address_towards(address, peer) && address_interface(address, interface) &&
           (address->any.sa_family == family || address_of_interface(address, interface, family));
}

int advertise_choose(struct node *node, const struct address *peer, struct error *error)
{
    struct control *control = &node->control;
    const char *interface = named_interface(node);
    struct address address = control->bound;
    bool any = address_is_any(&address);
    control->family = any && address.any.sa_family == AF_INET6 ? AF_UNSPEC : address.any.sa_family;
    bool found = !any || (peer && find_way(node, peer, &address));
    if (!found && peer)
        control->awaited = *peer;
    found = found || address_of_interface(&address, interface, control->family);
    if (!found && interface && address_of_interface(&address, interface, AF_INET6))
        return error_set(error, "interface %s has no IPv4 address; for IPv6, give --listen '[::]'",
                         interface);
    if (!found && interface)
        return error_set(
            error, "interface %s is not up with an address; \"ip address\" lists those that are",
            interface);
    if (!found || !adopt(node, address))
        return error_set(error,
                         "no network interface is up with the address to listen on; bring one "
                         "up, or give --listen one of this machine's addresses");
    if (interface && strcmp(interface, control->interface) != 0)
        return error_set(
            error, "the address to listen on belongs to interface %s, not %s; set only one of them",
            control->interface, interface);
    return 0;
}

bool advertise_would_face(const struct node *node, const struct address *peer,
                          struct address *address)
{
    return address_is_any(&node->control.bound) && !named_interface(node) &&
           find_way(node, peer, address) && !address_is_loopback(address) &&
           !address_same_host(address, &node->control.advertised);
}

void advertise_face(struct node *node, const struct address *peer)
{
    struct address address;
    if (advertise_would_face(node, peer, &address))
        move(node, &address);
}

bool advertise_family(struct node *node, sa_family_t family)
{
    struct control *control = &node->control;
    struct address address;
    if (control->advertised.any.sa_family != family &&
        (control->family != AF_UNSPEC ||
         !address_of_interface(&address, control->interface, family) || !move(node, &address)))
        return false;
    control->family = family;
    return true;
}

void advertise_tick(struct node *node)
{
    struct control *control = &node->control;
    struct address address;
    if (control->awaited.any.sa_family == AF_UNSPEC || !node->started)
        return;
    bool reached = node->membership.live && node_view(node)->member_count > 1;
    if (reached || (find_way(node, &control->awaited, &address) && move(node, &address)))
        control->awaited = (struct address){ 0 };
}
