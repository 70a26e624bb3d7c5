/* Choosing the directory that counts for each task. */
#include "ctl/fetch/tasks.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/object.h"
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

static int by_number(const void *left, const void *right)
{
    return compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

static int by_task_and_latest(const void *left, const void *right)
{
    const struct task_files *a = left, *b = right;
    return a->task != b->task ? compare(a->task, b->task) : compare(b->batch, a->batch);
}

/* Sorted, and never empty. */
static struct bytes list_skipped(const json_t *plan)
{
    struct bytes batches = { 0 };
    size_t i;
    const json_t *item;
    bytes_append(&batches, &(uint64_t){ UINT64_MAX }, sizeof(uint64_t));
    json_array_foreach (json_object_get(plan, "void"), i, item)
        bytes_append(&batches, &(uint64_t){ (uint64_t)json_integer_value(item) }, sizeof(uint64_t));
    json_array_foreach (json_object_get(plan, "batches"), i, item)
        bytes_append(&batches, &(uint64_t){ unsigned_at(item, "batch") }, sizeof(uint64_t));
    qsort(batches.data, batches.size / sizeof(uint64_t), sizeof(uint64_t), by_number);
    return batches;
}

size_t tasks_choose(struct bytes *all, const json_t *record)
{
    struct task_files *files = (void *)all->data;
    size_t count = all->size / sizeof *files, kept = 0;
    if (count == 0)
        return 0;
    qsort(files, count, sizeof *files, by_task_and_latest);
    struct bytes skipped = list_skipped(json_object_get(record, "plan"));
    for (size_t i = 0; i < count; i++) {
        if ((kept == 0 || files[kept - 1].task != files[i].task) &&
            bsearch(&files[i].batch, skipped.data, skipped.size / sizeof(uint64_t),
                    sizeof(uint64_t), by_number) == NULL)
            files[kept++] = files[i];
    }
    bytes_clear(&skipped);
    all->size = kept * sizeof *files;
    return kept;
}
