/* Spotting a program that uses Open MPI. */
#include "jobs/agent/foreign.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    DYNAMIC_ENTRIES_MAX = 256,
};

/* MPICH and its derivatives are libmpi.so.12; Open MPI 2 is .20, and its later releases .40. */
static const char *const foreign_libraries[] = {
    "libmpi.so.20", "libmpi.so.40", "libmpi_mpifh.so", "libmpi_usempi", "libopen-pal.so",
};

static bool is_foreign(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign_libraries); i++) {
        if (strstr(name, foreign_libraries[i]) != NULL)
            return true;
    }
    return false;
}

static bool read_at(int fd, void *into, size_t size, uint64_t offset)
{
    return pread(fd, into, size, (off_t)offset) == (ssize_t)size;
}

static bool needs_foreign(int fd, const ElfW(Shdr) * dynamic, const ElfW(Shdr) * strings,
                          char *library, size_t size)
{
    ElfW(Dyn) entry;
    for (size_t i = 0; i < MIN(dynamic->sh_size / sizeof entry, DYNAMIC_ENTRIES_MAX); i++) {
        if (!read_at(fd, &entry, sizeof entry, dynamic->sh_offset + i * sizeof entry))
            break;
        if (entry.d_tag != DT_NEEDED)
            continue;
        ssize_t got = pread(fd, library, size - 1, (off_t)(strings->sh_offset + entry.d_un.d_val));
        library[MAX(got, 0)] = '\0';
        if (is_foreign(library))
            return true;
    }
    return false;
}

bool foreign_mpi_linked(const char *path, char *library, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool found = false;
    ElfW(Ehdr) file;
    ElfW(Shdr) section, strings;
    if (read_at(fd, &file, sizeof file, 0) && memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 &&
        file.e_shentsize == sizeof section) {
        for (size_t i = 0; i < file.e_shnum && !found; i++) {
            found = read_at(fd, &section, sizeof section, file.e_shoff + i * sizeof section) &&
                    section.sh_type == SHT_DYNAMIC &&
                    read_at(fd, &strings, sizeof strings,
                            file.e_shoff + section.sh_link * sizeof strings) &&
                    needs_foreign(fd, &section, &strings, library, size);
        }
    }
    close(fd);
    return found;
}

bool foreign_mpi_loaded(pid_t pid, char *library, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *maps = fopen(path, "re");
    if (maps == NULL)
        return false;
    bool found = false;
    char *line = NULL;
    for (size_t capacity = 0; !found && getline(&line, &capacity, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *slash = strrchr(line, '/');
        found = slash != NULL && is_foreign(slash);
        if (found)
            text_copy(library, size, slash + 1);
    }
    free(line);
    fclose(maps);
    return found;
}
