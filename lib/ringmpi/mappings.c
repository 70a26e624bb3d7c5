/* The files of pieces, as memory. */
#include "lib/ringmpi/mappings.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    SAVES_UNUSED_MAX = 1,
};

/* It keeps its file, and so that has the same number even if it has been removed. */
struct mapping {
    struct mapping *next;
    ino_t file;
    void *memory;
    size_t size;
    unsigned unused; /* by so many saves, counting the one that is under way */
};

void *mappings_open(struct mappings *mappings, int fd, size_t size)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return NULL;
    struct mapping *mapping = mappings->first;
    while (mapping && (mapping->file != status.st_ino || mapping->size != size))
        mapping = mapping->next;
    if (mapping) {
        mapping->unused = 0;
        return mprotect(mapping->memory, size, PROT_READ | PROT_WRITE) == 0 ? mapping->memory
                                                                            : NULL;
    }
    mapping = malloc(sizeof *mapping);
    void *memory = mapping
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_DONTDUMP);
    *mapping = (struct mapping){ mappings->first, status.st_ino, memory, size, 0 };
    mappings->first = mapping;
    return memory;
}

static void drop(struct mapping **link)
{
    struct mapping *mapping = *link;
    *link = mapping->next;
    munmap(mapping->memory, mapping->size);
    free(mapping);
}

void mappings_shut(struct mappings *mappings)
{
    for (struct mapping **link = &mappings->first; *link;) {
        struct mapping *mapping = *link;
        if (mapping->unused > SAVES_UNUSED_MAX ||
            (mapping->unused++ == 0 && mprotect(mapping->memory, mapping->size, PROT_NONE) != 0))
            drop(link);
        else
            link = &mapping->next;
    }
}

void mappings_clear(struct mappings *mappings)
{
    while (mappings->first)
        drop(&mappings->first);
}
