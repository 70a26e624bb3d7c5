/* Finding a process's descendants in /proc, whatever group or session they have moved to. */
#include "ctl/lock/descendants.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/bytes.h"
#include "lib/base/text.h"

struct relative {
    pid_t pid;
    pid_t parent;
};

/* The line is "PID (NAME) STATE PARENT ...", where the name may hold anything. */
static pid_t parent_of(pid_t pid)
{
    char path[32], line[256] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    const char *name_end = strrchr(line, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static void list_processes(struct bytes *list)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint64_t pid;
        if (text_to_number(entry->d_name, 1, INT_MAX, &pid))
            bytes_append(list, &(struct relative){ (pid_t)pid, parent_of((pid_t)pid) },
                         sizeof(struct relative));
    }
    closedir(directory);
}

void descendants_signal(int number)
{
    struct bytes list = { 0 };
    list_processes(&list);
    struct relative *all = (struct relative *)(void *)list.data;
    size_t count = list.size / sizeof *all, found = 0;

    /* Those that are found move to the front, and are then searched for children in turn. */
    for (size_t searched = 0; searched <= found; searched++) {
        pid_t parent = searched == 0 ? getpid() : all[searched - 1].pid;
        for (size_t i = found; i < count; i++) {
            struct relative process = all[i];
            if (process.parent != parent)
                continue;
            all[i] = all[found];
            all[found++] = process;
            kill(process.pid, number);
        }
    }
    bytes_clear(&list);
}
