/* Which MPICH and libfabric this program is linked to. */
#include "daemon/engine/compat/version.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"

#define FABRIC(major, minor) ((major) << 16 | (minor))

enum {
    FIELD_SIZE = 64,
    FABRIC_OLDEST = FABRIC(1, 18), /* the first whose tcp provider reads FI_TCP_MAX_INJECT */
    FABRIC_OLDEST_KNOWN = FABRIC(2, 1),
    FABRIC_NEWEST_KNOWN = FABRIC(2, 6),
};

struct version {
    char number[FIELD_SIZE];
    char device[FIELD_SIZE];
};

static void read_field(const char *text, const char *label, char value[FIELD_SIZE])
{
    const char *found = strstr(text, label);
    if (!found || sscanf(found + strlen(label), " %63[^\n]", value) != 1)
        text_copy(value, FIELD_SIZE, "?");
}

static struct version read_version(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(text, &length);
    struct version version;
    read_field(text, "MPICH Version:", version.number);
    read_field(text, "MPICH Device:", version.device);
    return version;
}

/* 0 if it does not tell. */
static uint32_t read_fabric_version(void)
{
    uint32_t (*ask)(void) = NULL;
    void *symbol = dlsym(RTLD_DEFAULT, "fi_version");
    memcpy((void *)&ask, (const void *)&symbol, sizeof ask);
    return ask ? ask() : 0;
}

void version_describe(char *text, size_t size)
{
    struct version version = read_version();
    snprintf(text, size, "MPICH %s (%s)", version.number, version.device);
}

bool version_is_known_to_work(void)
{
    struct version version = read_version();
    bool release = version.number[strspn(version.number, "0123456789.")] == '\0';
    uint32_t fabric = read_fabric_version();
    return fabric >= FABRIC_OLDEST_KNOWN && fabric <= FABRIC_NEWEST_KNOWN && release &&
           strverscmp(version.number, "5.0.2") >= 0 && strncmp(version.device, "ch4:", 4) == 0 &&
           strstr(version.device, "ofi");
}

int version_check_libfabric(struct error *error)
{
    uint32_t fabric = read_fabric_version();
    if (fabric == 0 || fabric >= FABRIC_OLDEST)
        return 0;
    return error_set(
        error,
        "libfabric %u.%u loses large messages, and ringd needs 1.18 or later; upgrade "
        "it, or install ringd with scripts/install or its package, which bring their own",
        fabric >> 16, fabric & UINT16_MAX);
}
