/* Which of this machine's addresses the other nodes are told, and MPI uses. */
#include "daemon/net/advertise.h"

#include <string.h>

#include "daemon/log.h"
#include "daemon/warnings.h"
#include "lib/base/text.h"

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
    own->stand_in = false;
    own->home[0] = '\0';
    address_format(&address, own->text, sizeof own->text);
    return true;
}

static bool move(struct advertised *own, const struct address *address)
{
    char interface[IF_NAMESIZE];
    if (address_same_host(address, &own->address) && !own->stand_in &&
        address_interface(address, interface) && strcmp(interface, own->interface) == 0)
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

static int choose(struct advertised *own, const struct address *peer, struct error *error)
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

static void describe_loss(struct advertised *own)
{
    const char *interface = own->stand_in ? named_interface(own) : own->interface;
    char host[ADDRESS_TEXT_SIZE];
    address_format_host(&own->bound, host, sizeof host);
    if (address_is_any(&own->bound))
        error_set(&own->trouble,
                  "interface %s is down, or has no address; bring it up, and the node returns by "
                  "itself",
                  interface);
    else
        error_set(&own->trouble,
                  "no interface is up with the address to listen on, %s; bring it back, or restart "
                  "ringd without an address in --listen, so that it follows the machine's",
                  host);
}

/* Whether what the user asked for is merely not there yet. */
static bool may_appear(const struct advertised *own)
{
    const char *interface = named_interface(own);
    struct address other;
    char name[IF_NAMESIZE];
    if (!address_is_any(&own->bound))
        return own->patient && !address_interface(&own->bound, name);
    return interface && (own->patient || if_nametoindex(interface) != 0) &&
           !address_of_interface(&other, interface, AF_UNSPEC);
}

int advertise_choose(struct advertised *own, const struct address *peer, struct error *error)
{
    if (choose(own, peer, error) == 0)
        return 0;
    const struct address loopback = { .v4 = { .sin_family = AF_INET,
                                              .sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };
    if (!own->moved || !may_appear(own) || !adopt(own, loopback))
        return -1;
    own->stand_in = true;
    describe_loss(own);
    return 0;
}

/* The best address that the settings allow, in place of one that has gone. */
static bool find_successor(const struct advertised *own, const struct address *peer,
                           struct address *address)
{
    char interface[IF_NAMESIZE];
    sa_family_t family = own->stand_in ? own->family : own->address.any.sa_family;
    *address = own->bound;
    if (!address_is_any(&own->bound))
        return true;
    if (named_interface(own))
        return address_of_interface(address, named_interface(own), family);
    const char *home = own->home[0] != '\0' ? own->home : own->interface;
    struct address way;
    bool routed = peer && address_towards(&way, peer) && way.any.sa_family == family &&
                  !address_is_loopback(&way) && address_interface(&way, interface);
    if (routed && strcmp(interface, home) == 0) {
        *address = way;
        return true;
    }
    if (address_of_interface(address, home, family))
        return true;
    if (routed)
        *address = way;
    return routed ||
           (!peer && address_of_interface(address, NULL, family) && !address_is_loopback(address));
}

static bool take_successor(struct advertised *own, const struct address *peer)
{
    char home[IF_NAMESIZE];
    text_copy(home, sizeof home, own->home[0] != '\0' ? own->home : own->interface);
    struct address address;
    if (!find_successor(own, peer, &address) || !move(own, &address))
        return false;
    bool free = address_is_any(&own->bound) && !named_interface(own);
    if (free && strcmp(home, own->interface) != 0)
        text_copy(own->home, sizeof own->home, home);
    return true;
}

bool advertise_follow(struct advertised *own, const struct address *peer, bool reached)
{
    char interface[IF_NAMESIZE];
    bool present = !own->stand_in && address_interface(&own->address, interface);
    if (present && reached && peer)
        own->home[0] = '\0';
    if (present && own->home[0] == '\0')
        present = move(own, &own->address); /* its interface may be another */
    else
        present |= take_successor(own, peer);

    own->trouble.text[0] = '\0';
    if (!present)
        describe_loss(own);
    else if (!address_interface_has_link(own->interface))
        error_set(&own->trouble, "interface %s has no link; see to its cable and its switch",
                  own->interface);
    return own->trouble.text[0] == '\0';
}

void advertise_warn(const struct advertised *own, json_t *warnings)
{
    if (own->trouble.text[0] != '\0')
        warnings_add(warnings, WARNING_NO_NETWORK, "%s", own->trouble.text);
}

json_t *advertise_list(const struct advertised *own, bool alone)
{
    struct address list[ADVERTISE_LIST_MAX];
    size_t count = 0;
    if (address_is_any(&own->bound) && !named_interface(own))
        count = address_list_own(list, ADVERTISE_LIST_MAX,
                                 own->bound.any.sa_family == AF_INET ? AF_INET : AF_UNSPEC,
                                 &own->address);
    json_t *texts = json_array();
    bool own_first = !alone || count == 0;
    if (own_first)
        json_array_append_new(texts, json_string(own->text));
    for (size_t i = 0; i < count && json_array_size(texts) < ADVERTISE_LIST_MAX; i++) {
        char text[ADDRESS_TEXT_SIZE];
        address_set_port(&list[i], address_port(&own->bound));
        address_format(&list[i], text, sizeof text);
        if (!own_first || strcmp(text, own->text) != 0)
            json_array_append_new(texts, json_string(text));
    }
    return texts;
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

void advertise_await(struct advertised *own, const struct address *peer)
{
    if (!address_is_any(&own->bound))
        return;
    own->awaited = *peer;
    advertise_tick(own, false);
}

void advertise_tick(struct advertised *own, bool reached)
{
    struct address address;
    if (own->awaited.any.sa_family == AF_UNSPEC)
        return;
    if (reached || (find_way(own, &own->awaited, &address) && move(own, &address)))
        own->awaited = (struct address){ 0 };
}
