/* Preloaded, this has libfabric claim the version in the file that FABRIC_CLAIM names. MPICH, which
 * chooses its calls by the version, is told the truth. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

uint32_t fi_version(void);

static uint32_t real_version(void)
{
    uint32_t (*real)(void);
    void *symbol = dlsym(RTLD_NEXT, "fi_version");
    memcpy((void *)&real, (const void *)&symbol, sizeof real);
    return real();
}

uint32_t fi_version(void)
{
    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, ".so"))
        return real_version();
    char text[16];
    const char *path = getenv("FABRIC_CLAIM");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file || !fgets(text, sizeof text, file))
        abort();
    fclose(file);
    char *dot;
    unsigned long major = strtoul(text, &dot, 10);
    return (uint32_t)(major << 16 | strtoul(dot + 1, NULL, 10));
}
