/* The hello. */
#include "daemon/net/hello.h"

#include <string.h>

#include "lib/base/util.h"

static const char magic[8] = "ringd\r\n";

struct hello hello_make(uint16_t oldest, uint64_t label)
{
    struct hello hello = { .speaks = { oldest, PROTOCOL_NEWEST }, .label = label };
    memcpy(hello.magic, magic, sizeof magic);
    return hello;
}

bool hello_plausible(const void *bytes, size_t size)
{
    return memcmp(bytes, magic, MIN(size, sizeof magic)) == 0;
}

uint16_t hellos_level(const struct hellos *hellos)
{
    struct levels one = hellos->dialler.speaks, other = hellos->listener.speaks;
    uint16_t newest = MIN(one.newest, other.newest);
    return newest >= one.oldest && newest >= other.oldest ? newest : 0;
}
