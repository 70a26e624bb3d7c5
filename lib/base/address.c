/* Internet addresses. */
#include "lib/base/address.h"

#include <errno.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"

int address_split(const char *text, char host[ADDRESS_HOST_SIZE], unsigned *port,
                  struct error *error)
{
    const char *start = text;
    const char *end = strchr(text, ':');
    if (!end || strchr(end + 1, ':'))
        end = text + strlen(text);
    const char *rest = end;
    if (text[0] == '[' && (end = strchr(text, ']'))) {
        start++;
        rest = end + 1;
    }
    uint64_t number = ADDRESS_DEFAULT_PORT;
    if (!end || end - start >= ADDRESS_HOST_SIZE || text[0] == '\0' ||
        (*rest != '\0' && (*rest != ':' || !text_to_number(rest + 1, 1, 65535, &number))))
        return error_set(error,
                         "\"%.80s\" is not an address; write HOST or HOST:PORT, with a port from 1 "
                         "to 65535",
                         text);
    snprintf(host, ADDRESS_HOST_SIZE, "%.*s", (int)(end - start), start);
    *port = (unsigned)number;
    return 0;
}

int address_parse(struct address *address, const char *text, bool look_up, struct error *error)
{
    char host[ADDRESS_HOST_SIZE] = "";
    unsigned port = 0;
    if (address_split(text, host, &port, error) != 0)
        return -1;
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
                              .ai_flags = look_up ? 0 : AI_NUMERICHOST };
    struct addrinfo *found;
    int result = getaddrinfo(host[0] != '\0' ? host : "0.0.0.0", NULL, &hints, &found);
    if (result != 0)
        return error_set(error, "cannot find the address of %s: %s", host, gai_strerror(result));
    const struct addrinfo *best = found;
    for (const struct addrinfo *other = found->ai_next; other; other = other->ai_next) {
        if (best->ai_family != AF_INET && other->ai_family == AF_INET)
            best = other;
    }
    *address = (struct address){ 0 };
    memcpy(address, best->ai_addr, best->ai_addrlen);
    freeaddrinfo(found);
    address_set_port(address, port);
    return 0;
}

static bool is_v4(const struct address *address)
{
    return address->any.sa_family == AF_INET;
}

const char *address_family_name(sa_family_t family)
{
    return family == AF_INET ? "IPv4" : "IPv6";
}

socklen_t address_size(const struct address *address)
{
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

void address_format_host(const struct address *address, char *text, size_t size)
{
    if (getnameinfo(&address->any, address_size(address), text, (socklen_t)size, NULL, 0,
                    NI_NUMERICHOST) != 0)
        text_copy(text, size, "?");
}

void address_format(const struct address *address, char *text, size_t size)
{
    char host[ADDRESS_TEXT_SIZE];
    address_format_host(address, host, sizeof host);
    text[0] = '\0';
    text_append(text, size, is_v4(address) ? "%s:%u" : "[%s]:%u", host, address_port(address));
}

unsigned address_port(const struct address *address)
{
    return ntohs(is_v4(address) ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set_port(struct address *address, unsigned port)
{
    *(is_v4(address) ? &address->v4.sin_port : &address->v6.sin6_port) = htons((uint16_t)port);
}

bool address_is_any(const struct address *address)
{
    return is_v4(address) ? address->v4.sin_addr.s_addr == htonl(INADDR_ANY)
                          : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

bool address_is_loopback(const struct address *address)
{
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                          : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool address_same_host(const struct address *a, const struct address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    return is_v4(a) ? a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr
                    : IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

bool address_of_socket(struct address *address, int fd)
{
    *address = (struct address){ 0 };
    socklen_t size = sizeof *address;
    if (getsockname(fd, &address->any, &size) != 0)
        return false;
    if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr)) {
        struct sockaddr_in6 mapped = address->v6;
        *address = (struct address){ .v4 = { .sin_family = AF_INET,
                                             .sin_port = mapped.sin6_port,
                                             .sin_addr.s_addr = mapped.sin6_addr.s6_addr32[3] } };
    }
    return true;
}

bool address_towards(struct address *address, const struct address *remote)
{
    int fd = socket(remote->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool found =
        connect(fd, &remote->any, address_size(remote)) == 0 && address_of_socket(address, fd);
    close(fd);
    return found;
}

static bool address_of_entry(struct address *address, const struct ifaddrs *entry)
{
    if (!entry->ifa_addr || !(entry->ifa_flags & IFF_UP) ||
        (entry->ifa_addr->sa_family != AF_INET && entry->ifa_addr->sa_family != AF_INET6))
        return false;
    *address = (struct address){ .any.sa_family = entry->ifa_addr->sa_family };
    memcpy(address, entry->ifa_addr, address_size(address));
    return is_v4(address) || !IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

bool address_of_interface(struct address *address, const char *interface, sa_family_t family)
{
    /* An address that is reserved for documentation, and so has no route but the default. */
    const struct address far = {
        .v4 = { .sin_family = AF_INET, .sin_port = htons(9), .sin_addr.s_addr = htonl(0xcb007101) }
    };
    if (!interface && family != AF_INET6 && address_towards(address, &far))
        return true;
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return false;
    int best = 0;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        struct address candidate;
        if ((interface && strcmp(entry->ifa_name, interface) != 0) ||
            !address_of_entry(&candidate, entry) ||
            (family != AF_UNSPEC && candidate.any.sa_family != family))
            continue;
        int merit = 1 + is_v4(&candidate) + 2 * !address_is_loopback(&candidate);
        if (merit > best) {
            best = merit;
            *address = candidate;
        }
    }
    freeifaddrs(entries);
    return best > 0;
}

bool address_interface(const struct address *address, char name[IF_NAMESIZE])
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *entry = entries; entry && !found; entry = entry->ifa_next) {
        struct address own;
        found = address_of_entry(&own, entry) &&
                (address_same_host(&own, address) ||
                 (address_is_loopback(&own) && address_is_loopback(address)));
        if (found)
            text_copy(name, IF_NAMESIZE, entry->ifa_name);
    }
    freeifaddrs(entries);
    return found;
}

bool address_interface_has_link(const char *interface)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *entry = entries; entry && !found; entry = entry->ifa_next)
        found = strcmp(entry->ifa_name, interface) == 0 && (entry->ifa_flags & IFF_RUNNING);
    freeifaddrs(entries);
    return found;
}

/* 0 for an address that no other machine can reach. */
static int merit_for_others(const struct address *address, const struct ifaddrs *entry,
                            const struct address *favourite)
{
    if (address_is_loopback(address))
        return 0;
    bool working = entry->ifa_flags & IFF_RUNNING;
    bool tunnel = entry->ifa_flags & (IFF_POINTOPOINT | IFF_NOARP);
    return 1 + is_v4(address) + 2 * address_same_host(address, favourite) + 4 * !tunnel +
           8 * working;
}

size_t address_list_own(struct address *list, size_t most, sa_family_t family,
                        const struct address *favourite)
{
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return 0;
    size_t count = 0;
    for (int merit = 16; merit > 0; merit--) {
        for (const struct ifaddrs *entry = entries; entry && count < most; entry = entry->ifa_next)
            count += address_of_entry(&list[count], entry) &&
                     (family == AF_UNSPEC || list[count].any.sa_family == family) &&
                     merit_for_others(&list[count], entry, favourite) == merit;
    }
    freeifaddrs(entries);
    return count;
}

bool address_has_rival(const struct address *address, const char *interface)
{
    struct ifaddrs *entries;
    if (address_is_loopback(address))
        return false;
    if (!is_v4(address) || getifaddrs(&entries) != 0)
        return true; /* IPv6 has a link-local one */
    bool found = false;
    for (const struct ifaddrs *entry = entries; entry && !found; entry = entry->ifa_next) {
        struct address other;
        found = strcmp(entry->ifa_name, interface) == 0 && address_of_entry(&other, entry) &&
                is_v4(&other) && !address_same_host(&other, address);
    }
    freeifaddrs(entries);
    return found;
}

int address_dial(const struct address *address, const struct address *source)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    if (source && source->any.sa_family == address->any.sa_family &&
        address_is_loopback(source) == address_is_loopback(address)) {
        /* Failing that, the route chooses the source, which is nearly always the same one. */
        struct address from = *source;
        address_set_port(&from, 0);
        setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){ 1 }, sizeof(int));
        (void)!bind(fd, &from.any, address_size(&from));
    }
    if (connect(fd, &address->any, address_size(address)) == 0 || errno == EINPROGRESS)
        return fd;
    int failure = errno;
    close(fd);
    errno = failure;
    return -1;
}
