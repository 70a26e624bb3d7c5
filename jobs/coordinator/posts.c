/* Posts, and who waits for them. */
#include "jobs/coordinator/posts.h"

struct poster {
    json_t *values;
    size_t bytes;
};

struct waiter {
    LIST_ENTRY(waiter) link;
    const struct job_process *process;
    uint64_t request;
    char *key;
    char *from;
    const char *next;    /* in that, the first that has not posted */
    struct bytes answer; /* so far */
};

bool posts_add(struct posts *posts, const struct job_process *process, const char *key,
               const char *value)
{
    struct poster *poster = table_at(&posts->by_process, process->number);
    if (poster == NULL) {
        poster = must(malloc(sizeof *poster));
        *poster = (struct poster){ must(json_object()), 0 };
        table_put(&posts->by_process, process->number, poster);
    }
    if (json_object_get(poster->values, key) != NULL)
        return true;
    poster->bytes += strlen(key) + strlen(value);
    return poster->bytes <= POSTS_BYTES_MAX &&
           json_object_set_new_nocheck(poster->values, key, json_string_nocheck(value)) == 0;
}

void posts_await(struct posts *posts, const struct job_process *process, uint64_t request,
                 const char *key, const char *from)
{
    static const char start[] = "line=cmd=await_result rc=0 value=";
    struct waiter *waiter;
    LIST_FOREACH (waiter, &posts->waiters, link) {
        if (waiter->process == process && waiter->request == request)
            return;
    }
    waiter = must(malloc(sizeof *waiter));
    *waiter = (struct waiter){
        .process = process, .request = request, .key = must(strdup(key)), .from = must(strdup(from))
    };
    waiter->next = waiter->from;
    bytes_append(&waiter->answer, start, strlen(start));
    LIST_INSERT_HEAD(&posts->waiters, waiter, link);
}

/* Returns whether it has all. */
static bool collect(const struct posts *posts, struct waiter *waiter)
{
    while (*waiter->next != '\0' && waiter->answer.size < AGENT_PAYLOAD_MAX) {
        size_t number = strtoul(waiter->next, NULL, 10);
        const struct job_process *process =
            table_at(&posts->tunnels->life->shape.processes, number);
        const struct poster *poster = table_at(&posts->by_process, number);
        const json_t *value = poster != NULL ? json_object_get(poster->values, waiter->key) : NULL;
        if (value == NULL && process != NULL && !process->site->closed)
            return false;
        if (value != NULL)
            bytes_append(&waiter->answer, json_string_value(value), json_string_length(value));
        waiter->next += strcspn(waiter->next, ",");
        if (*waiter->next == ',')
            bytes_append(&waiter->answer, waiter->next++, 1);
    }
    return true;
}

static void answer(const struct posts *posts, struct waiter *waiter)
{
    const struct job_process *process = waiter->process;
    bytes_append(&waiter->answer, "\n", sizeof "\n");
    if (waiter->answer.size <= AGENT_PAYLOAD_MAX)
        tunnels_send(posts->tunnels, process->site,
                     FRAME(AGENT_ANSWER, process->number, waiter->request, waiter->answer));
    else
        life_process_failed(posts->tunnels->life, process, JOBS_STATUS_FAILED,
                            "waits for over %d bytes of PMIx's data; try --env "
                            "OMPI_MCA_pmix_base_collect_data=0",
                            AGENT_PAYLOAD_MAX);
}

static void forget(struct waiter *waiter)
{
    LIST_REMOVE(waiter, link);
    free(waiter->key);
    free(waiter->from);
    bytes_clear(&waiter->answer);
    free(waiter);
}

void posts_step(struct posts *posts)
{
    for (struct waiter *waiter = LIST_FIRST(&posts->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        bool ended = waiter->process->state == PROCESS_ENDED;
        if (!ended && !collect(posts, waiter))
            continue;
        if (!ended)
            answer(posts, waiter);
        forget(waiter);
    }
}

static void destroy_poster(void *item)
{
    struct poster *poster = item;
    json_decref(poster->values);
    free(poster);
}

void posts_clear(struct posts *posts)
{
    for (struct waiter *waiter = LIST_FIRST(&posts->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        forget(waiter);
    }
    table_clear(&posts->by_process, destroy_poster);
}
