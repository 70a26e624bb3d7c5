/* Whether this program's MPI can use a faster fabric than TCP. */
#include "daemon/engine/compat/fabric.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

enum {
    API_VERSION = 1 << 16 | 18,
    TYPE_INFO = 0,
};

/* The start of a `struct fi_info`. */
struct offer {
    const struct offer *next;
};

/* Those for one maker's devices come first, since verbs drives some of them too, but slower. */
static const char *const providers[] = { "cxi", "efa", "opx", "psm2", "verbs" };

static bool is_offered(const struct offer *offers, const char *provider)
{
    const char *(*describe)(const void *, int) = dlsym(RTLD_DEFAULT, "fi_tostr");
    for (const struct offer *offer = offers; offer && describe; offer = offer->next) {
        const char *text = describe(offer, TYPE_INFO);
        const char *field = text ? strstr(text, "prov_name: ") : NULL;
        char name[32];
        if (field && sscanf(field, "prov_name: %31[^;\n]", name) == 1 &&
            strcmp(name, provider) == 0)
            return true;
    }
    return false;
}

const char *fabric_find_faster(void)
{
    int (*list)(uint32_t, const char *, const char *, uint64_t, const void *, struct offer **) =
        dlsym(RTLD_DEFAULT, "fi_getinfo");
    static struct offer *offers; /* kept until the process ends */
    unsetenv("FI_PROVIDER");
    if (!list || list(API_VERSION, NULL, NULL, 0, NULL, &offers) != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        if (is_offered(offers, providers[i]))
            return providers[i];
    }
    return NULL;
}
