/* What an agent does by itself if the queue has granted its site. */
#include "jobs/agent/granted.h"

#include "jobs/agent/grant.h"
#include "lib/base/clock.h"
#include "lib/base/utf8.h"

enum {
    SUPPLY_AGAIN_MS = 500,
};

/* With that, a coordinator is told why. */
static void give_up(const struct granted *granted, const char *words)
{
    json_t *order = order_to_give_up(words);
    granted->site->supplied = true;
    account_stop(granted->site->account, order);
    json_decref(order);
}

static void fail(struct granted *granted, const char *words)
{
    if (granted->is_batch)
        runner_refuse(&granted->runner, words);
    else
        give_up(granted, words);
}

/* Returns whether the site is this agent's. A plain job waits for a disk that is full. */
static bool claim(struct granted *granted)
{
    struct site *site = granted->site;
    struct error error;
    enum grant_claim claim = grant_claim(site->node, granted->grant, &error);
    if (claim == GRANT_FAILED && !granted->is_batch) {
        granted->supply_ms = clock_deadline_ms(SUPPLY_AGAIN_MS);
    } else if (claim == GRANT_FAILED) {
        fail(granted, error.text);
    } else if (claim == GRANT_SPENT) {
        log_open(&site->readers->log, true);
        site->readers->final = true;
        if (granted->is_batch)
            batch_lose(&granted->runner.batch, error.text);
        give_up(granted, error.text);
    }
    return claim == GRANT_CLAIMED;
}

void granted_open(struct granted *granted, struct site *site)
{
    const char *text = fields_get(site->node, "grant");
    if (text == NULL)
        return;
    *granted = (struct granted){ site, .grant = must(json_loads(text, 0, NULL)) };
    granted->is_batch = json_object_get(granted->grant, "batch") != NULL;
    if (granted->is_batch)
        runner_open(&granted->runner, site, granted->grant);
    granted->supply_ms = clock_now_ms();
}

static int get_deposits(const struct granted *granted, const char *const *names,
                        struct supply *const *supplies, struct error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && names[i] != NULL; i++)
        result = grant_get(granted->site->node, granted->grant, names[i], supplies[i], error);
    return result;
}

static int set_up(const struct granted *granted, const struct supply *supply, struct error *error)
{
    struct bytes setup = { 0 };
    grant_describe(granted->grant, &setup);
    bytes_append(&setup, supply->setup.data, supply->setup.size);
    int result = site_set_up(granted->site, &setup, error);
    bytes_clear(&setup);
    return result;
}

static int supply_batch(struct granted *granted, struct error *error)
{
    struct runner *runner = &granted->runner;
    int result = get_deposits(
        granted, (const char *[]){ "supply", "lines", "selection", NULL },
        (struct supply *[]){ &runner->supply, &runner->lines, &runner->selection }, error);
    granted->site->workdir.site = NULL;
    return result == 0 ? set_up(granted, &runner->supply, error) : result;
}

/* The set-up of the deposit "input" is all of its standard input. */
static int supply_site(const struct granted *granted, struct error *error)
{
    struct supply supply = { 0 }, input = { 0 };
    int result = get_deposits(granted, (const char *[]){ "supply", "input", NULL },
                              (struct supply *[]){ &supply, &input }, error);
    if (result == 0)
        result = set_up(granted, &supply, error);
    if (result == 0) {
        struct site *site = granted->site;
        site->intake.copies = supply.copies;
        supply.copies = (struct copy_list){ 0 };
        if (input.setup.size > 0)
            input_add(&site->input, 0, &input.setup);
        input_add(&site->input, input.setup.size, &(struct bytes){ 0 });
        result = site_enter(site, error);
    }
    supply_clear(&supply);
    supply_clear(&input);
    return result;
}

/* A batch that cannot have its deposits just now leaves its tasks to others. */
static void supply(struct granted *granted)
{
    struct error error;
    granted->supply_ms = 0;
    if (granted->site->account->order != NULL) {
        granted->site->supplied = true;
        return;
    }
    const char *refusal = fields_get(granted->site->node, "refusal");
    if (refusal != NULL) {
        fail(granted, refusal);
        return;
    }
    granted->claimed = granted->claimed || claim(granted);
    if (!granted->claimed)
        return;
    int result = granted->is_batch ? supply_batch(granted, &error) : supply_site(granted, &error);
    if (result == DEPOSIT_LATER && !granted->is_batch)
        granted->supply_ms = clock_deadline_ms(SUPPLY_AGAIN_MS);
    else if (result == DEPOSIT_GONE && granted->is_batch)
        batch_despair(&granted->runner.batch, error.text);
    else if (result != 0)
        fail(granted, error.text);
}

void granted_hear_warden(struct granted *granted, const json_t *detail)
{
    if (!granted->is_batch)
        return;
    batch_hear_warden(&granted->runner.batch, clock_now_ms());
    if (json_is_true(json_object_get(detail, "drained")))
        batch_yield(&granted->runner.batch, NULL);
}

uint64_t granted_step(struct granted *granted, uint64_t now_ms)
{
    if (granted->supply_ms != 0 && now_ms >= granted->supply_ms)
        supply(granted);
    if (granted->supply_ms != 0)
        return granted->supply_ms;
    return granted->is_batch ? runner_step(&granted->runner, clock_now_ms()) : UINT64_MAX;
}

void granted_report(struct granted *granted, struct wire *warden, bool is_new)
{
    json_t *report = granted->runner.batch.report;
    if (report == NULL || (report == granted->reported && !is_new))
        return;
    wire_send_json(warden, AGENT_REPORT, report);
    json_decref(granted->reported);
    granted->reported = json_incref(report);
}
