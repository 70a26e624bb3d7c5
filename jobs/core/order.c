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

const char *order_state_name(enum job_outcome outcome)
{
    return state_names[outcome];
}

enum job_outcome order_outcome(const json_t *order)
{
    for (size_t i = 0; i < COUNT_OF(state_names); i++) {
        if (strcmp(text_at(order, "state"), state_names[i]) == 0)
            return (enum job_outcome)i;
    }
    return OUTCOME_DONE;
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
