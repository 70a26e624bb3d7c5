/* Finding the MPI that the traced program has loaded. */
#include "io/trace/pmpi.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>

#include "io/trace/untyped.h"
#include "lib/base/text.h"

struct pmpi pmpi;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static void *library;
static bool usable;

struct search {
    size_t skip;
    char path[PATH_MAX];
};

static int name_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (search->skip-- > 0)
        return 0;
    text_copy(search->path, sizeof search->path, object->dlpi_name);
    return 1;
}

/* An interpreter such as Python loads MPI privately, out of sight of RTLD_NEXT, so ask each loaded
 * object in turn. The loader's lock is held during a callback, hence one object for each pass. */
static void *find_library(void)
{
    for (size_t index = 0;; index++) {
        struct search search = { .skip = index };
        if (dl_iterate_phdr(name_object, &search) == 0)
            return NULL;
        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (object == NULL)
            continue;
        Dl_info owner;
        void *symbol = dlsym(object, "PMPI_Comm_rank");
        bool found = symbol != NULL && dladdr(symbol, &owner) != 0;
        dlclose(object);
        if (found)
            return dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    }
}

static void bind_library(void)
{
    library = find_library();
    /* MPICH's <mpi.h> names this function, and no other binary interface has it. */
    usable = library != NULL && dlsym(library, "MPIR_Dup_fn") != NULL;
#define PMPI_BIND(name) usable = usable && (pmpi.name = dlsym(library, "PMPI_" #name)) != NULL;
    PMPI_FUNCTIONS(PMPI_BIND)
#undef PMPI_BIND
}

bool pmpi_is_usable(void)
{
    pthread_once(&once, bind_library);
    return usable;
}

void *pmpi_next(const char *name)
{
    pthread_once(&once, bind_library);
    void *next = dlsym(RTLD_NEXT, name);
    return next == NULL && library != NULL ? dlsym(library, name) : next;
}
