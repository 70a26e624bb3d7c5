/* Beacons. */
#include "daemon/net/beacon.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"

struct beacon {
    uint64_t id; /* little-endian */
    char address[ADDRESS_TEXT_SIZE];
    unsigned char signature[crypto_verify_16_BYTES];
};

static void sign(const struct beacon *beacon, const struct secret *key, unsigned char *signature)
{
    static const unsigned char purpose[crypto_generichash_blake2b_PERSONALBYTES] = "ringd beacon";
    crypto_generichash_blake2b_salt_personal(
        signature, sizeof beacon->signature, (const unsigned char *)beacon,
        offsetof(struct beacon, signature), key->bytes, sizeof key->bytes, NULL, purpose);
}

/* Every host is in these groups already. */
static struct address all_hosts(const struct advertised *own, unsigned port)
{
    struct address group = { .any.sa_family = own->address.any.sa_family };
    if (group.any.sa_family == AF_INET) {
        group.v4.sin_addr.s_addr = htonl(INADDR_ALLHOSTS_GROUP);
    } else {
        group.v6.sin6_addr = (struct in6_addr){ .s6_addr = { 0xff, 0x02, [15] = 1 } };
        group.v6.sin6_scope_id = if_nametoindex(own->interface);
    }
    address_set_port(&group, port);
    return group;
}

int beacon_open(const struct advertised *own)
{
    /* Bound to the group, it gets nothing that a router has passed on. */
    struct address group = all_hosts(own, address_port(&own->address));
    int fd = socket(group.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(fd, &group.any, address_size(&group)) == 0)
        return fd;
    close(fd);
    return -1;
}

void beacon_send(int fd, const struct advertised *own, unsigned port, const struct secret *key,
                 uint64_t id)
{
    struct beacon beacon = { .id = htole64(id) };
    text_copy(beacon.address, sizeof beacon.address, own->text);
    sign(&beacon, key, beacon.signature);
    struct address group = all_hosts(own, port);
    if (group.any.sa_family == AF_INET6 ||
        setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &own->address.v4.sin_addr,
                   sizeof(struct in_addr)) == 0)
        sendto(fd, &beacon, sizeof beacon, 0, &group.any, address_size(&group));
}

bool beacon_receive(int fd, const struct secret *key, uint64_t *id, struct address *address)
{
    struct beacon beacon = { 0 };
    ssize_t size = recv(fd, &beacon, sizeof beacon, MSG_TRUNC);
    unsigned char signature[sizeof beacon.signature];
    sign(&beacon, key, signature);
    struct error error;
    bool good = size == sizeof beacon && crypto_verify_16(signature, beacon.signature) == 0 &&
                memchr(beacon.address, '\0', sizeof beacon.address) &&
                address_parse(address, beacon.address, false, &error) == 0;
    *id = good ? le64toh(beacon.id) : 0;
    return size >= 0;
}
