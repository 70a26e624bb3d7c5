/* ringctl kv put, del and txn */
#include <errno.h>
#include <stdlib.h>

#include "ctl/kv/kv.h"

/* One byte more than fits is read, so that the commit refuses a value that is too large. */
static struct ring_bytes value_of(const char *word)
{
    static char input[RING_COMMIT_MAX + 1];
    static bool input_taken;
    if (strcmp(word, "-") != 0)
        return ring_text(word);
    if (input_taken)
        exit(ctl_usage("only one value can come from standard input"));
    input_taken = true;
    size_t size = fread(input, 1, sizeof input, stdin);
    if (ferror(stdin))
        exit(ctl_fail("cannot read standard input: %s", strerror(errno)));
    return (struct ring_bytes){ input, size };
}

static void print_outcome(const struct ring_step *steps, int result,
                          const struct ring_outcome *outcome)
{
    json_t *report = json_object();
    json_object_set_new(report, "outcome",
                        json_string(result == 0                ? "done"
                                    : result == RING_ECONFLICT ? "conflict"
                                    : result == RING_EUNKNOWN  ? "unknown"
                                                               : "refused"));
    const struct ring_bytes *key = &steps[outcome->conflict].key;
    if (result == RING_ECONFLICT)
        ctl_set_bytes(report, "key", key->data, key->size);
    if (result == 0 || result == RING_ECONFLICT)
        json_object_set_new(report, "revision", json_integer((json_int_t)outcome->revision));
    if (result == 0)
        json_object_set_new(report, "deleted", json_integer((json_int_t)outcome->deleted));
    ctl_print_json(report);
    json_decref(report);
}

static int commit(const struct kv_order *order, const struct ring_step *steps, size_t count)
{
    struct ring_client *client;
    struct ring_outcome outcome = { 0 };
    int result = ring_connect(ctl_socket(), &client);
    if (result == 0)
        result = ring_kv_commit(client, steps, count, order->timeout_ms, &outcome);
    ring_close(client);
    if (order->json)
        print_outcome(steps, result, &outcome);
    return result == 0 ? CTL_DONE : ctl_fail("%s", ring_error_text());
}

static int change_one(const struct kv_order *order, unsigned change)
{
    struct ring_step step = {
        .flags = change | (order->has_revision ? RING_IF_REVISION : 0),
        .key = ctl_key("the key", order->words[0]),
        .revision = order->revision,
    };
    if (change == RING_PUT)
        step.value = value_of(order->words[1]);
    return commit(order, &step, 1);
}

int kv_put(const struct kv_order *order)
{
    return change_one(order, RING_PUT);
}

int kv_del(const struct kv_order *order)
{
    return change_one(order, RING_DELETE);
}

/* A key's condition and its change are one step. */
static struct ring_step *step_for(struct ring_step *steps, size_t *count, const char *key)
{
    for (size_t i = 0; i < *count; i++) {
        if (strcmp(steps[i].key.data, key) == 0)
            return &steps[i];
    }
    if (*count == RING_STEPS_MAX)
        exit(ctl_usage("a txn has %d keys at most", RING_STEPS_MAX));
    steps[*count] = (struct ring_step){ .key = ctl_key("the key", key) };
    return &steps[(*count)++];
}

int kv_txn(const struct kv_order *order)
{
    struct ring_step steps[RING_STEPS_MAX] = { 0 };
    size_t count = 0;
    for (size_t at = 0, length; at < order->word_count; at += length) {
        char **words = order->words + at;
        unsigned flag = strcmp(words[0], "if") == 0    ? RING_IF_REVISION
                        : strcmp(words[0], "put") == 0 ? RING_PUT
                        : strcmp(words[0], "del") == 0 ? RING_DELETE
                                                       : 0;
        length = flag == RING_DELETE ? 2 : 3;
        if (flag == 0 || at + length > order->word_count)
            return ctl_usage("at \"%s\": a step is if KEY REVISION, put KEY VALUE or del KEY",
                             words[0]);
        struct ring_step *step = step_for(steps, &count, words[1]);
        if (step->flags & (flag == RING_IF_REVISION ? flag : RING_PUT | RING_DELETE))
            return ctl_usage("\"%s\" can have one condition and one change", words[1]);
        step->flags |= flag;
        if (flag == RING_IF_REVISION)
            step->revision = ctl_number("a revision", words[2], 0, INT64_MAX);
        else if (flag == RING_PUT)
            step->value = value_of(words[2]);
    }
    return commit(order, steps, count);
}
