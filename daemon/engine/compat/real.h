/* What a preloaded stand-in stands in for. */
#ifndef DAEMON_ENGINE_COMPAT_REAL_H
#define DAEMON_ENGINE_COMPAT_REAL_H

#include <dlfcn.h>
#include <stddef.h>

/* Or NULL. Python loads MPI where RTLD_NEXT does not look. */
static inline void *real_symbol(const char *name)
{
    static const char *const libraries[] = { "libmpi.so.12", "libmpich.so.12", "libmpi.so.40",
                                             "libmpi_abi.so.0", "libmpi_abi.so.1" };
    void *symbol = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; symbol == NULL && i < sizeof libraries / sizeof *libraries; i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD);
        symbol = library != NULL ? dlsym(library, name) : NULL;
    }
    return symbol;
}

#endif
