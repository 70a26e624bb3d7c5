/* A stand-in for memset that clears a very large block by giving its pages back. libfabric clears
 * 1,024 buffers of a frame's size as it starts, and uses a few.
 *
 * Needs: that libfabric clears them with one call of the C library's memset.
 * If not: an idle engine takes that much more memory, and longer to start. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

#include "lib/base/util.h"

#define LARGE_BYTES (16 * MIB)
#define ALIGNMENT (64 * KIB) /* a multiple of every page size */

typedef void *filler(void *block, int byte, size_t size);

/* Under this name, the compiler does not take it for its own. */
filler fill __asm__("memset");

/* Only private memory of no file comes back as zeros, and only for that does MADV_FREE succeed. */
static bool give_back(void *pages, size_t size)
{
    if (madvise(pages, size, MADV_FREE) != 0)
        return false;
    madvise(pages, size, MADV_NOHUGEPAGE); /* or each buffer's header would bring back 2 MiB */
    return madvise(pages, size, MADV_DONTNEED) == 0;
}

/* Sanitizers call it before they are ready. */
__attribute__((no_sanitize("address", "thread", "undefined"))) void *fill(void *block, int byte,
                                                                          size_t size)
{
    static filler *_Atomic real;
    if (!real)
        real = (filler *)dlsym(RTLD_NEXT, "memset");
    if (byte != 0 || size < LARGE_BYTES)
        return real(block, byte, size);

    unsigned char *bytes = block;
    size_t head = -(uintptr_t)block % ALIGNMENT;
    size_t middle = (size - head) / ALIGNMENT * ALIGNMENT;
    if (!give_back(bytes + head, middle))
        return real(block, 0, size);
    real(bytes + head + middle, 0, size - head - middle);
    return real(block, 0, head);
}
