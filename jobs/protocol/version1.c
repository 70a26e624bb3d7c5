/* Turning away the speakers of AGENT_VERSION 1. */
#include "jobs/protocol/version1.h"

#include <endian.h>
#include <string.h>

#include "lib/base/frame.h"

enum {
    VERSION1_QUIT = 73,
    VERSION1_GOODBYE = 74,
};

bool version1_is_spoken(const char *start)
{
    return memcmp(start + sizeof(uint32_t), &(uint32_t){ 0 }, sizeof(uint32_t)) == 0;
}

void version1_provoke(struct bytes *out)
{
    frame_append(out, NULL, 0);
}

static void append(struct bytes *out, uint8_t type, const char *payload, uint32_t size)
{
    const uint32_t size_and_process[] = { htobe32(size), 0 };
    bytes_append(out, size_and_process, sizeof size_and_process);
    bytes_append(out, &type, 1);
    bytes_append(out, payload, size);
}

/* The goodbye makes it hang up. If the agent did, a reset could overtake the words. */
void version1_refuse(struct bytes *out)
{
    static const char field[] = "error=" VERSION_AGENT_IS_NEWER;
    append(out, VERSION1_QUIT, field, sizeof field);
    append(out, VERSION1_GOODBYE, NULL, 0);
}
