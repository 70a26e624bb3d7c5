/* Which MPICH this program is linked to. */
#include "daemon/engine/compat/version.h"

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/text.h"

enum {
    FIELD_SIZE = 64,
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

void version_describe(char *text, size_t size)
{
    struct version version = read_version();
    snprintf(text, size, "MPICH %s (%s)", version.number, version.device);
}

bool version_is_known_to_work(void)
{
    struct version version = read_version();
    bool release = version.number[strspn(version.number, "0123456789.")] == '\0';
    return release && strverscmp(version.number, "5.0.2") >= 0 &&
           strncmp(version.device, "ch4:", 4) == 0 && strstr(version.device, "ofi");
}
