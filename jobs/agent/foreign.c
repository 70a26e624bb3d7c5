/* Spotting a program that uses Open MPI. */
#include "jobs/agent/foreign.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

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

/* The first such library that a section names as needed, or NULL. */
static const char *needed_in(Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_DYNAMIC)
        return NULL;
    Elf_Data *entries = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) != NULL; i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
        if (name != NULL && is_foreign(name))
            return name;
    }
    return NULL;
}

bool foreign_mpi_linked(const char *path, char *library, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    /* Read and not mapped, since a program that is being rebuilt may shrink. */
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const char *name = NULL;
    for (Elf_Scn *section = NULL; name == NULL && (section = elf_nextscn(elf, section)) != NULL;)
        name = needed_in(elf, section);
    if (name != NULL)
        text_copy(library, size, name);
    elf_end(elf);
    close(fd);
    return name != NULL;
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
