/* Hearing of each store that some code makes. That code is compiled as for ThreadSanitizer, which
 * has the compiler announce each access to memory; accesses.c stands in for the sanitizer's
 * library. */
#ifndef SIM_ACCESSES_H
#define SIM_ACCESSES_H

/* Call `hear`, unless it is NULL, before each store. It need not return. */
void accesses_listen(void (*hear)(const volatile void *address));

#endif
