/* Hostfiles, host lists and sets of nodes. */
#include "fuzz/fuzz.h"
#include "jobs/core/placement.h"

static void check(int result, struct hostfile *file)
{
    assert((result == 0) == (file->count > 0));
    for (size_t i = 0; i < file->count; i++) {
        const struct hostfile_host *host = &file->hosts[i];
        assert(host->name[0] != '\0' && host->slots >= 1 && host->slots <= HOSTFILE_SLOTS_MAX);
    }
    hostfile_clear(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct ring_member nodes[] = {
        { 0, "a", "127.0.0.1:7470", "1" },
        { 2, "gpu1", "[::1]:7470", "1" },
    };
    static const struct ring_members members = { .count = COUNT_OF(nodes), .members = nodes };
    char *text = input_text((struct input){ data, size });
    struct hostfile file;
    struct error error;
    check(hostfile_parse("file", (const char *)data, size, &file, &error), &file);
    check(hostfile_parse_list("list", text, &file, &error), &file);

    struct placement placement;
    if (placement_deal(&members, text, 0, &placement, &error) == 0)
        assert(placement.count >= 1 && placement.count <= COUNT_OF(nodes));
    placement_clear(&placement);
    free(text);
    return 0;
}
