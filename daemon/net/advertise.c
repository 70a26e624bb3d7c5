/* Which of this machine's addresses the other nodes are told, and MPI uses. */
#include "daemon/net/advertise.h"

#include <string.h>

#include "daemon/log.h"

static const char *named_interface(const struct advertised *own)
{
    return own->named_interface[0] != '\0' ? own->named_interface : NULL;
}

static bool adopt(struct advertised *own, struct address address)
{
    if (!address_interface(&address, own->interface))
        return false;
    address_set_port(&address, address_port(&own->bound));
    own->address = address;
    address_format(&address, own->text, sizeof own->text);
    return true;
}

static bool move(struct advertised *own, const struct address *address)
{
    if (address_same_host(address, &own->address))
        return true;
    if (!adopt(own, *address))
        return false;
    log_say(LOG_INFO, "other nodes reach this one at %s, on %s", own->text, own->interface);
    own->moved(own->context);
    return true;
}

/* This node's address on the interface that leads to `peer`, in its family if that is allowed. */
static bool find_way(const struct advertised *own, const struct address *peer,
                     struct address *address)
{
    sa_family_t family = own->family;
    if (family == AF_UNSPEC)
        family = peer->any.sa_family;
    if (named_interface(own))
        return address_of_interface(address, named_interface(own), family);
    char interface[IF_NAMESIZE];
    return address_towards(address, peer) && address_interface(address, interface) &&
           (address->any.sa_family == family || address_of_interface(address, interface, family));
}

int advertise_choose(struct advertised *own, const struct address *peer, struct error *error)
{
    const char *interface = named_interface(own);
    struct address address = own->bound;
    bool any = address_is_any(&address);
    own->family = any && address.any.sa_family == AF_INET6 ? AF_UNSPEC : address.any.sa_family;
    bool found = !any || (peer && find_way(own, peer, &address));
    if (!found && peer)
        own->awaited = *peer;
    found = found || address_of_interface(&address, interface, own->family);
    if (!found && interface && address_of_interface(&address, interface, AF_INET6))
        return error_set(error, "interface %s has no IPv4 address; for IPv6, give --listen '[::]'",
                         interface);
    if (!found && interface)
        return error_set(
            error, "interface %s is not up with an address; \"ip address\" lists those that are",
            interface);
    if (!found || !adopt(own, address))
        return error_set(error,
                         "no network interface is up with the address to listen on; bring one "
                         "up, or give --listen one of this machine's addresses");
    if (interface && strcmp(interface, own->interface) != 0)
        return error_set(
            error, "the address to listen on belongs to interface %s, not %s; set only one of them",
            own->interface, interface);
    return 0;
}

bool advertise_would_face(const struct advertised *own, const struct address *peer,
                          struct address *address)
{
    return address_is_any(&own->bound) && !named_interface(own) && find_way(own, peer, address) &&
           !address_is_loopback(address) && !address_same_host(address, &own->address);
}

void advertise_face(struct advertised *own, const struct address *peer)
{
    struct address address;
    if (advertise_would_face(own, peer, &address))
        move(own, &address);
}

bool advertise_family(struct advertised *own, sa_family_t family)
{
    struct address address;
    if (own->address.any.sa_family != family &&
        (own->family != AF_UNSPEC || !address_of_interface(&address, own->interface, family) ||
         !move(own, &address)))
        return false;
    own->family = family;
    return true;
}

void advertise_tick(struct advertised *own, bool reached)
{
    struct address address;
    if (own->awaited.any.sa_family == AF_UNSPEC)
        return;
    if (reached || (find_way(own, &own->awaited, &address) && move(own, &address)))
        own->awaited = (struct address){ 0 };
}
