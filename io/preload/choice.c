/* Finding the MPI that the program has loaded, and the build of the tracer that fits it. */
#include "io/preload/choice.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/util.h"

/* Each MPI's <mpi.h> names a symbol that no other binary interface has. */
static const struct {
    const char *symbol, *build;
} interfaces[] = {
    { "MPIR_Dup_fn", "mpich" },
    { "ompi_mpi_comm_world", "openmpi" },
};

const struct tracer *_Atomic tracer;

static void *library;
static int64_t started_ns;

__attribute__((constructor)) static void note_start(void)
{
    if (started_ns == 0)
        started_ns = clock_now_ns();
}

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
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

/* An interpreter such as Python loads MPI privately, out of sight of RTLD_NEXT, so ask each loaded
 * object in turn. The loader's lock is held during a callback, hence one object for each pass.
 * MPI's names are then made public, for the tracer to use. */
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
            return dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    }
}

/* A build does not load if the MPI lacks a function that it needs. */
static void load_tracer(const char *build)
{
    Dl_info self;
    char own_path[PATH_MAX];
    char path[PATH_MAX];
    if (dladdr(&library, &self) == 0)
        return;
    snprintf(own_path, sizeof own_path, "%s", self.dli_fname);
    snprintf(path, sizeof path, "%s/libringd-iotrace-%s.so", dirname(own_path), build);
    void *loaded = dlopen(path, RTLD_NOW);
    __typeof__(ringd_iotrace_start) *start = loaded ? dlsym(loaded, "ringd_iotrace_start") : NULL;
    if (start != NULL)
        tracer = start(started_ns);
}

static void choose(void)
{
    note_start();
    library = find_library();
    for (size_t i = 0; library != NULL && tracer == NULL && i < COUNT_OF(interfaces); i++) {
        if (dlsym(library, interfaces[i].symbol) != NULL)
            load_tracer(interfaces[i].build);
    }
}

void *choice_next(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    void *next = dlsym(RTLD_NEXT, name);
    return next == NULL && library != NULL ? dlsym(library, name) : next;
}
