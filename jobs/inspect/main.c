/* ringd-inspect figures|stacks RANK:PID...: answers an AGENT_INSPECT, on standard output. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "jobs/inspect/stack.h"
#include "jobs/protocol/frames.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

enum {
    SAMPLE_MS = 200, /* over which the use of the CPU is measured */
    DEPTH_MAX = 64,
    TIME_LIMIT_S = 25,
};

struct task {
    pid_t pid;
    pid_t parent;
    char name[32];
    char state;
    unsigned long long ticks; /* with those of the children that it has waited for */
    unsigned long long pages;
};

struct tasks {
    struct task *each; /* by pid, as /proc lists them */
    size_t count;
    uint64_t taken_us;
};

/* Its name, in parentheses, may hold any character. */
static bool read_task(const char *pid, struct task *task)
{
    char text[1024];
    snprintf(text, sizeof text, "/proc/%s/stat", pid);
    FILE *in = fopen(text, "re");
    if (in == NULL)
        return false;
    text[fread(text, 1, sizeof text - 1, in)] = '\0';
    fclose(in);
    char *open = strchr(text, '('), *rest = strrchr(text, ')');
    if (open == NULL || rest == NULL || strlen(rest) < 4)
        return false;
    *task = (struct task){ .pid = (pid_t)strtol(text, NULL, 10), .state = rest[2] };
    snprintf(task->name, sizeof task->name, "%.*s", (int)(rest - open - 1), open + 1);
    rest += 3;
    for (int field = 4; field <= 24; field++) { /* as proc(5) numbers them */
        unsigned long long value = strtoull(rest, &rest, 10);
        task->parent = field == 4 ? (pid_t)value : task->parent;
        task->ticks += field >= 14 && field <= 17 ? value : 0;
        task->pages = value;
    }
    return true;
}

static int compare_tasks(const void *left, const void *right)
{
    return ((const struct task *)left)->pid - ((const struct task *)right)->pid;
}

static struct tasks read_tasks(void)
{
    struct bytes list = { 0 };
    bytes_reserve(&list, sizeof(struct task));
    DIR *processes = must(opendir("/proc"));
    for (const struct dirent *entry; (entry = readdir(processes)) != NULL;) {
        struct task task;
        if (text_to_number(entry->d_name, 1, INT_MAX, &(uint64_t){ 0 }) &&
            read_task(entry->d_name, &task))
            bytes_append(&list, &task, sizeof task);
    }
    closedir(processes);
    struct tasks tasks = { (void *)list.data, list.size / sizeof(struct task), clock_now_us() };
    qsort(tasks.each, tasks.count, sizeof *tasks.each, compare_tasks);
    return tasks;
}

/* How many generations a task is below `root`, or -1. */
static int depth_below(const struct tasks *tasks, const struct task *task, pid_t root)
{
    for (int depth = 0; task != NULL && depth < DEPTH_MAX; depth++) {
        if (task->pid == root)
            return depth;
        task = bsearch(&(struct task){ .pid = task->parent }, tasks->each, tasks->count,
                       sizeof *task, compare_tasks);
    }
    return -1;
}

/* A process with all that it has started. Its `pid` and `name` are those of the largest, which is
 * the program itself if the process is a script around that. */
static struct task sum_up(const struct tasks *tasks, pid_t root)
{
    struct task sum = { 0 }, largest = { .pid = root };
    for (const struct task *task = tasks->each; task < tasks->each + tasks->count; task++) {
        if (depth_below(tasks, task, root) < 0)
            continue;
        sum.ticks += task->ticks;
        sum.pages += task->pages;
        if (task->pages >= largest.pages)
            largest = *task;
    }
    largest.ticks = sum.ticks;
    largest.pages = sum.pages;
    return largest;
}

static const char *state_name(char state)
{
    return state == 'R'                   ? "running"
           : state == 'D'                 ? "disk"
           : state == 'T' || state == 't' ? "stopped"
           : state == 'S' || state == 'I' ? "sleeping"
                                          : "ended";
}

static json_t *describe(const char *argument, const struct tasks samples[2], bool stacks)
{
    char *rest;
    json_int_t rank = strtoll(argument, &rest, 10);
    pid_t root = *rest == ':' ? (pid_t)strtol(rest + 1, NULL, 10) : 0;
    struct task before = sum_up(&samples[0], root), now = sum_up(&samples[1], root);
    double tick_s = 1 / (double)sysconf(_SC_CLK_TCK);
    double busy_s = (double)(MAX(now.ticks, before.ticks) - before.ticks) * tick_s;
    json_t *json =
        must(json_pack("{sI si so ss sf si sI}", "rank", rank, "pid", now.pid, "command",
                       utf8_json_string(now.name), "state", state_name(now.state), "cpu_seconds",
                       (double)now.ticks * tick_s, "cpu_percent",
                       (int)(busy_s * 1e8 / (double)(samples[1].taken_us - samples[0].taken_us)),
                       "memory_bytes", (json_int_t)now.pages * sysconf(_SC_PAGESIZE)));
    /* One that waits for a disk would not stop to be looked at. */
    if (stacks && now.state == 'D')
        json_object_set_new(json, "stack_error", json_string("it is waiting for a disk"));
    else if (stacks)
        stack_add(json, now.pid);
    return json;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "this is a part of ringd; see \"ringctl ps --help\"");
    alarm(TIME_LIMIT_S);
    struct tasks samples[2] = { read_tasks() };
    usleep(SAMPLE_MS * 1000);
    samples[1] = read_tasks();
    json_t *list = must(json_array());
    for (int i = 2; i < argc; i++)
        json_array_append_new(list, describe(argv[i], samples, strcmp(argv[1], "stacks") == 0));

    struct bytes payload = frames_from_json(list), out = { 0 };
    frames_append(&out, FRAME(AGENT_INSPECTED, .payload = payload));
    fwrite(out.data, 1, out.size, stdout);
    bytes_clear(&out);
    bytes_clear(&payload);
    json_decref(list);
    free(samples[0].each);
    free(samples[1].each);
    return EXIT_SUCCESS;
}
