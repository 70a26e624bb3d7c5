/* Internet addresses: as people write them, and which interface has them. */
#ifndef BASE_ADDRESS_H
#define BASE_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "lib/base/error.h"

enum {
    ADDRESS_DEFAULT_PORT = 7470,
    ADDRESS_TEXT_SIZE = 64,
    ADDRESS_HOST_SIZE = 256,
};

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* Split HOST, HOST:PORT, :PORT, an IPv6 address or [ADDRESS]:PORT. Returns 0 or -1. */
int address_split(const char *text, char host[ADDRESS_HOST_SIZE], unsigned *port,
                  struct error *error);

/* The address that such a text stands for, IPv4 for preference. With `look_up` it may be a host's
 * name, and the call may block. An empty host is every IPv4 address. Returns 0 or -1. */
int address_parse(struct address *address, const char *text, bool look_up, struct error *error);

/* ADDRESS:PORT, and the address alone. */
void address_format(const struct address *address, char *text, size_t size);
void address_format_host(const struct address *address, char *text, size_t size);

/* "IPv4" or "IPv6". */
const char *address_family_name(sa_family_t family);

socklen_t address_size(const struct address *address);
unsigned address_port(const struct address *address);
void address_set_port(struct address *address, unsigned port);
bool address_is_any(const struct address *address);
bool address_is_loopback(const struct address *address);
bool address_same_host(const struct address *a, const struct address *b);

/* A socket's own address: an IPv4 one if an IPv6 socket carries IPv4. */
bool address_of_socket(struct address *address, int fd);

/* This machine's address on the way to `remote`. Sends nothing. */
bool address_towards(struct address *address, const struct address *remote);

/* The address of an interface; or for NULL, that of the default route, or else of any interface
 * that is up, loopback last. AF_UNSPEC allows either family, and prefers IPv4. */
bool address_of_interface(struct address *address, const char *interface, sa_family_t family);

/* The interface that has one of this machine's addresses. */
bool address_interface(const struct address *address, char name[IF_NAMESIZE]);

/* Whether an interface is up, and its cable in. */
bool address_interface_has_link(const char *interface);

/* This machine's addresses but loopback, those first that another machine is likelier to reach:
 * with a link, not on a tunnel, `favourite`, IPv4. Returns how many it has put in `list`. */
size_t address_list_own(struct address *list, size_t most, sa_family_t family,
                        const struct address *favourite);

/* Whether its interface has another address that could be chosen in its place by one who prefers
 * IPv4. Loopback addresses are all as good as each other, so they have none. */
bool address_has_rival(const struct address *address, const char *interface);

/* Start a TCP connection without waiting for it, from `source` if that is not NULL. Returns a
 * non-blocking socket, or -1 with errno set. */
int address_dial(const struct address *address, const struct address *source);

#endif
