/* Choosing the directory that counts for each task. */
#include "ctl/fetch/tasks.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/core/sweep.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static bool parse_name(char *name, struct task_files *files)
{
    char *dot = strchr(name, '.');
    if (dot == NULL)
        return false;
    *dot = '\0';
    return text_to_number(name, 0, UINT64_MAX, &files->task) &&
           text_to_number(dot + 1, 0, UINT64_MAX, &files->batch);
}

void tasks_list(const char *tree, struct bytes *all)
{
    struct dirent **children;
    int count = file_list(tree, &children);
    for (int i = 0; i < count; i++) {
        struct task_files files = { .tree = tree };
        if (parse_name(children[i]->d_name, &files))
            bytes_append(all, &files, sizeof files);
        free(children[i]);
    }
    if (count >= 0)
        free(children);
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_task_and_latest(const void *left, const void *right)
{
    const struct task_files *a = left, *b = right;
    return a->task != b->task ? compare(a->task, b->task) : compare(b->batch, a->batch);
}

size_t tasks_choose(struct bytes *all, const json_t *record)
{
    struct task_files *files = (void *)all->data;
    size_t count = all->size / sizeof *files, kept = 0;
    if (count == 0)
        return 0;
    qsort(files, count, sizeof *files, by_task_and_latest);
    for (size_t i = 0; i < count; i++) {
        if ((kept == 0 || files[kept - 1].task != files[i].task) &&
            sweep_counts(record, files[i].batch))
            files[kept++] = files[i];
    }
    all->size = kept * sizeof *files;
    return kept;
}
