/* For a function that stands in for one of the C library's: which library has called it.
 *
 * Needs: that MPICH is a shared library.
 * If not: no caller is recognised, and the stand-ins behave like the C library's own. */
#ifndef DAEMON_ENGINE_COMPAT_CALLER_H
#define DAEMON_ENGINE_COMPAT_CALLER_H

#include <dlfcn.h>
#include <stddef.h>

/* A symbol that the library at this address defines itself, or NULL. */
static inline void *caller_symbol(const void *caller, const char *name)
{
    Dl_info object, owner;
    void *library =
        dladdr(caller, &object) ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (library == NULL)
        return NULL;
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol != NULL && dladdr(symbol, &owner) && owner.dli_fbase == object.dli_fbase ? symbol
                                                                                           : NULL;
}

#endif
