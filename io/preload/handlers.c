/* Relays for a program's error handlers. MPI passes a C handler no context, so each has its own. */
#include "io/preload/handlers.h"

#include <stdarg.h>
#include <stdatomic.h>

#include "io/preload/choice.h"
#include "lib/base/util.h"

#define SLOTS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)

_Thread_local bool call_under_way;

#define DEFINE_RELAY(slot)                                        \
    static handler_function *_Atomic handler_##slot;              \
    static void relay_##slot(uintptr_t file, uintptr_t code, ...) \
    {                                                             \
        va_list rest;                                             \
        va_start(rest, code);                                     \
        void *state = va_arg(rest, void *);                       \
        va_end(rest);                                             \
        call_under_way = false;                                   \
        tracer->end(false);                                       \
        handler_##slot(file, code, state);                        \
    }
SLOTS(DEFINE_RELAY)

#define LIST_RELAY(slot) { &handler_##slot, relay_##slot },
static const struct {
    handler_function *_Atomic *handler;
    handler_function *relay;
} slots[] = { SLOTS(LIST_RELAY) };

handler_function *handlers_relay(handler_function *handler)
{
    for (size_t i = 0; handler != NULL && i < COUNT_OF(slots); i++) {
        handler_function *present = NULL;
        if (atomic_compare_exchange_strong(slots[i].handler, &present, handler) ||
            present == handler)
            return slots[i].relay;
    }
    return handler;
}
