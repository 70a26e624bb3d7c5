/* Commits, reads and watches of a few keys that all clerks share. A value is its commit's name. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clerk.h"
#include "lib/base/clock.h"

enum {
    KEY_COUNT = 4,
    STEPS_MAX = 3,
    CALLS_IN_A_ROW = 2,
    NAME_SIZE = 64,
};

static const char *const keys[KEY_COUNT] = { "k0", "k1", "k2", "k3" };

struct caller {
    const struct clerk *clerk;
    struct ring_client *client;
    unsigned seed;
    unsigned calls;
    unsigned unknowns;
    char name[NAME_SIZE];      /* of the call being made */
    uint64_t known[KEY_COUNT]; /* the revisions last seen, for conditions that often hold */
};

static unsigned pick(struct caller *caller, unsigned count)
{
    return (unsigned)rand_r(&caller->seed) % count;
}

static void name_call(struct caller *caller)
{
    snprintf(caller->name, NAME_SIZE, "%s.%u", caller->clerk->name, ++caller->calls);
}

static void learn(struct caller *caller, struct ring_bytes key, uint64_t revision)
{
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (strcmp(keys[i], key.data) == 0)
            caller->known[i] = revision;
    }
}

static void say_steps(const struct caller *caller, const struct ring_step *steps, size_t count)
{
    line_begin("commit %s", caller->name);
    for (const struct ring_step *step = steps; step < steps + count; step++) {
        printf(" %s:", (const char *)step->key.data);
        if (step->flags & RING_IF_REVISION)
            printf("%ju", (uintmax_t)step->revision);
        printf(":%s%s", step->flags & RING_PUT ? "put" : "",
               step->flags & RING_DELETE ? "delete" : "");
    }
    line_end();
}

/* `steps` has room for one more: the receipt, which linearizable.py explains. */
static int commit(struct caller *caller, struct ring_step *steps, size_t count)
{
    char receipt[NAME_SIZE];
    snprintf(receipt, sizeof receipt, "r/%s/%u", caller->clerk->name, caller->unknowns);
    steps[count++] = (struct ring_step){ .flags = RING_PUT, .key = ring_text(receipt) };
    name_call(caller);
    for (size_t i = 0; i < count; i++)
        steps[i].value = ring_text(steps[i].flags & RING_PUT ? caller->name : "");
    say_steps(caller, steps, count);

    struct ring_outcome outcome;
    int result = ring_kv_commit(caller->client, steps, count, CALL_TIMEOUT_MS, &outcome);
    if (result == 0) {
        line_begin("done %s %ju %zu", caller->name, (uintmax_t)outcome.revision, outcome.deleted);
        for (size_t i = 0; i < count; i++) {
            if (steps[i].flags != RING_IF_REVISION)
                learn(caller, steps[i].key, steps[i].flags & RING_PUT ? outcome.revision : 0);
        }
    } else if (result == RING_ECONFLICT) {
        line_begin("conflict %s %s %ju", caller->name,
                   (const char *)steps[outcome.conflict].key.data, (uintmax_t)outcome.revision);
        learn(caller, steps[outcome.conflict].key, outcome.revision);
    } else {
        line_begin("%s %s %s", result == RING_EUNKNOWN ? "unknown" : "refused", caller->name,
                   ring_error_text());
        caller->unknowns += result == RING_EUNKNOWN;
    }
    line_end();
    return result;
}

static int commit_at_random(struct caller *caller)
{
    static const unsigned kinds[] = {
        RING_PUT,
        RING_PUT,
        RING_DELETE,
        RING_IF_REVISION,
        RING_IF_REVISION | RING_PUT,
        RING_IF_REVISION | RING_PUT,
        RING_IF_REVISION | RING_DELETE,
    };
    struct ring_step steps[STEPS_MAX + 1];
    size_t count = pick(caller, 2) ? 1 : 2 + pick(caller, STEPS_MAX - 1);
    unsigned key = pick(caller, KEY_COUNT);
    for (size_t i = 0; i < count; i++, key = (key + 1) % KEY_COUNT)
        steps[i] = (struct ring_step){ .flags = kinds[pick(caller, sizeof kinds / sizeof *kinds)],
                                       .key = ring_text(keys[key]),
                                       .revision = caller->known[key] };
    return commit(caller, steps, count);
}

static int read_keys(struct caller *caller, bool listing, const char *key)
{
    name_call(caller);
    line_begin("%s %s %s", listing ? "list" : "get", caller->name, key);
    line_end();
    struct ring_entries *found;
    struct ring_bytes text = ring_text(key);
    int result = listing
                     ? ring_kv_list(caller->client, text, ring_text(""), CALL_TIMEOUT_MS, &found)
                     : ring_kv_get(caller->client, text, CALL_TIMEOUT_MS, &found);
    if (result == 0) {
        line_begin("done %s %ju", caller->name, (uintmax_t)found->revision);
        line_add_entries(found);
        for (size_t i = 0; i < found->count; i++)
            learn(caller, found->entries[i].key, found->entries[i].revision);
    } else if (result == RING_EABSENT) {
        line_begin("done %s ?", caller->name);
        learn(caller, text, 0);
    } else {
        line_begin("refused %s %s", caller->name, ring_error_text());
    }
    line_end();
    ring_entries_destroy(found);
    return result;
}

static int call_at_random(struct caller *caller)
{
    unsigned kind = pick(caller, 4);
    if (kind == 0)
        return read_keys(caller, true, SHARED_PREFIX);
    if (kind == 1)
        return read_keys(caller, false, keys[pick(caller, KEY_COUNT)]);
    return commit_at_random(caller);
}

/* All clerks wake at the same instants, so that their calls overlap even at a low rate. */
void *calls_make(void *context)
{
    const struct clerk *clerk = context;
    struct caller caller = { .clerk = clerk, .seed = clerk->seed };
    uint64_t period_us = clerk->period_ms * UINT64_C(1000);
    for (int result = 0; !clerk->hushed;) {
        usleep((useconds_t)(period_us - clock_now_us() % period_us));
        for (int i = 0; i < CALLS_IN_A_ROW && clerk_connect(clerk, &caller.client, result); i++)
            result = call_at_random(&caller);
    }
    ring_close(caller.client);
    return NULL;
}

static int begin_watch(struct ring_client *client, uint64_t *revision)
{
    struct ring_entries *now;
    int result =
        ring_kv_list(client, ring_text(SHARED_PREFIX), ring_text(""), CALL_TIMEOUT_MS, &now);
    if (result != 0)
        return result;
    *revision = now->revision;
    line_begin("watch %s %ju", SHARED_PREFIX, (uintmax_t)*revision);
    line_end();
    ring_entries_destroy(now);
    return 0;
}

static int continue_watch(struct ring_client *client, uint64_t *revision)
{
    struct ring_entries *changes;
    int result = ring_kv_watch(client, ring_text(SHARED_PREFIX), *revision, RING_FOREVER, &changes);
    if (result == 0) {
        *revision = changes->revision;
        line_begin("changes");
        line_add_entries(changes);
        line_end();
    } else if (result == RING_EEXPIRED) {
        line_begin("expired");
        line_end();
    }
    ring_entries_destroy(changes);
    return result;
}

/* One watch goes on through the daemon's restarts, for as long as the daemon lets it. */
void *calls_watch(void *context)
{
    struct ring_client *client = NULL;
    uint64_t revision = 0;
    bool watching = false;
    for (int result = 0;;) {
        if (!clerk_connect(context, &client, result))
            continue;
        result = watching ? continue_watch(client, &revision) : begin_watch(client, &revision);
        watching = watching ? result != RING_EEXPIRED : result == 0;
        if (result != 0)
            usleep(RETRY_US);
    }
}
