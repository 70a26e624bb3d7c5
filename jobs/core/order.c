/* An order to stop a site. */
#include "jobs/core/order.h"

#include <signal.h>
#include <string.h>

#include "lib/base/object.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

static const char *const state_names[] = {
    [OUTCOME_DONE] = "done",
    [OUTCOME_FAILED] = "failed",
    [OUTCOME_KILLED] = "killed",
    [OUTCOME_LOST] = "lost",
};

static const char *const limit_names[] = {
    [LIMIT_NONE] = "",
    [LIMIT_TIME] = "time",
    [LIMIT_MEMORY] = "memory",
    [LIMIT_GRACE] = "grace",
};

/* Or 0. */
static size_t index_of(const char *name, const char *const *names, size_t count)
{
    while (--count > 0 && strcmp(name, names[count]) != 0)
        continue;
    return count;
}

const char *order_state_name(enum job_outcome outcome)
{
    return state_names[outcome];
}

enum job_outcome order_outcome(const json_t *order)
{
    return (enum job_outcome)index_of(text_at(order, "state"), state_names, COUNT_OF(state_names));
}

const char *order_limit_name(enum job_limit limit)
{
    return limit_names[limit];
}

enum job_limit order_limit(const json_t *order)
{
    return (enum job_limit)index_of(text_at(order, "limit"), limit_names, COUNT_OF(limit_names));
}

void order_set_limit(json_t *order, enum job_limit limit)
{
    if (limit != LIMIT_NONE)
        json_object_set_new(order, "limit", json_string(limit_names[limit]));
}

json_t *order_to_end(enum job_outcome outcome, int status, const char *reason, int signal,
                     uint64_t grace_ms)
{
    return json_pack("{si sI ss si so}", "signal", signal, "grace_ms", (json_int_t)grace_ms,
                     "state", state_names[outcome], "status", status, "reason",
                     utf8_json_string(reason));
}

json_t *order_to_give_up(const char *error)
{
    json_t *order = order_to_finish();
    json_object_set_new(order, "error", utf8_json_string(error));
    return order;
}

json_t *order_to_finish(void)
{
    return json_pack("{si si}", "signal", SIGTERM, "grace_ms", ORDER_GRACE_MS);
}

bool order_is_to_finish(const json_t *order)
{
    return json_object_get(order, "state") == NULL && json_object_get(order, "error") == NULL;
}
