/* Finding a host's address in a thread of its own. */
#include "daemon/net/lookup.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "daemon/shortage.h"
#include "lib/base/alloc.h"

struct lookup {
    /* By the thread when it is done, or by the owner when it gives up. Whoever is second frees. */
    atomic_bool released;
    int result; /* this and the next two are the thread's until then */
    struct address address;
    struct error error;
    char text[];
};

static void release(struct lookup *lookup)
{
    if (atomic_exchange(&lookup->released, true))
        free(lookup);
}

static void *look_up(void *context)
{
    struct lookup *lookup = context;
    lookup->result = address_parse(&lookup->address, lookup->text, true, &lookup->error);
    release(lookup);
    return NULL;
}

static enum lookup_state begin(struct lookup **lookup, const char *text, struct error *error)
{
    size_t size = strlen(text) + 1;
    *lookup = must(calloc(1, sizeof **lookup + size));
    memcpy((*lookup)->text, text, size);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, look_up, *lookup);
    if (failure == 0) {
        pthread_detach(thread);
        return LOOKUP_PENDING;
    }
    free(*lookup);
    *lookup = NULL;
    error_set(error, "cannot look up its name: %s", shortage_explain(failure));
    return LOOKUP_FAILED;
}

enum lookup_state lookup_poll(struct lookup **lookup, const char *text, struct address *address,
                              struct error *error)
{
    if (!*lookup)
        return address_parse(address, text, false, error) == 0 ? LOOKUP_FOUND
                                                               : begin(lookup, text, error);
    if (!(*lookup)->released)
        return LOOKUP_PENDING;
    *address = (*lookup)->address;
    *error = (*lookup)->error;
    enum lookup_state state = (*lookup)->result == 0 ? LOOKUP_FOUND : LOOKUP_FAILED;
    lookup_abandon(lookup);
    return state;
}

void lookup_abandon(struct lookup **lookup)
{
    if (*lookup)
        release(*lookup);
    *lookup = NULL;
}
