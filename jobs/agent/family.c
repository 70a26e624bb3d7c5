/* Lists of processes by descent. */
#include "jobs/agent/family.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

/* Each thread has children of its own. */
size_t family_add_children(pid_t *list, size_t count, size_t room, pid_t parent)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (threads == NULL)
        return count;
    for (const struct dirent *entry; count < room && (entry = readdir(threads)) != NULL;) {
        snprintf(path, sizeof path, "/proc/%d/task/%.16s/children", parent, entry->d_name);
        FILE *children = entry->d_name[0] != '.' ? fopen(path, "re") : NULL;
        if (children == NULL)
            continue;
        for (char word[16]; count < room && fscanf(children, "%15s", word) == 1;)
            list[count++] = (pid_t)strtol(word, NULL, 10);
        fclose(children);
    }
    closedir(threads);
    return count;
}

size_t family_add_descendants(pid_t *list, size_t count, size_t room)
{
    for (size_t i = 0; i < count; i++)
        count = family_add_children(list, count, room, list[i]);
    return count;
}
