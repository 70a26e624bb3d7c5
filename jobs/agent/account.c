/* An agent's account of its processes. */
#include "jobs/agent/account.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

enum {
    PROCESSES_MAX = 1 << 24,  /* in a job's life */
    OPEN_REQUESTS_MAX = 1024, /* well above what the coordinator allows */
};

struct item {
    TAILQ_ENTRY(item) link;
    uint32_t number;
    bool started;
    enum job_limit limit;
    uint64_t limit_amount;
    json_t *memos;       /* what the coordinator has asked to have kept with its answers */
    json_t *requests;    /* the unanswered, by number */
    struct bytes ending; /* the fields of AGENT_ENDED, or none */
};

struct request_key {
    char text[24];
};

static struct request_key request_key(uint64_t number)
{
    struct request_key key;
    snprintf(key.text, sizeof key.text, "%" PRIu64, number);
    return key;
}

void account_open(struct account *account)
{
    TAILQ_INIT(&account->items);
}

static void destroy(void *pointer)
{
    struct item *item = pointer;
    json_decref(item->memos);
    json_decref(item->requests);
    bytes_clear(&item->ending);
    free(item);
}

void account_close(struct account *account)
{
    table_clear(&account->by_number, destroy);
    json_decref(account->order);
    bytes_clear(&account->notes);
}

static void send(const struct account *account, const struct frame *frame)
{
    account->hooks.send(account->hooks.context, frame);
}

static void send_order(const struct account *account)
{
    struct bytes payload = frames_from_json(account->order);
    send(account, FRAME(AGENT_STOPPING, .payload = payload));
    bytes_clear(&payload);
}

static void report_overtime(const struct account *account, const struct item *item)
{
    if (item->limit == LIMIT_TIME)
        send(account, FRAME(AGENT_OVERTIME, item->number, item->limit_amount));
}

static void report_talk(const struct account *account, const struct item *item)
{
    const char *key;
    json_t *value;
    json_object_foreach (item->memos, key, value) {
        struct bytes fields = { 0 };
        fields_add(&fields, "memo=%s", key);
        fields_add(&fields, "value=%s", json_string_value(value));
        send(account, FRAME(AGENT_MEMO, item->number, .payload = fields));
        bytes_clear(&fields);
    }
    json_object_foreach (item->requests, key, value)
        send(account, FRAME(AGENT_REQUEST_AGAIN, item->number, strtoull(key, NULL, 10),
                            frames_bytes(json_string_value(value), json_string_length(value))));
}

bool account_attach(struct account *account, uint64_t term)
{
    if (term < account->term)
        return false;
    account->term = term;
    return true;
}

/* An order explains the endings that follow from it, and so does what the processes have said. */
void account_report(const struct account *account)
{
    if (account->order != NULL)
        send_order(account);
    const struct item *item;
    TAILQ_FOREACH (item, &account->items, link) {
        if (item->started)
            send(account, FRAME(AGENT_STARTED, item->number));
        report_overtime(account, item);
        report_talk(account, item);
    }
    TAILQ_FOREACH (item, &account->items, link) {
        if (item->ending.size > 0)
            send(account, FRAME(AGENT_ENDED, item->number, .payload = item->ending));
    }
    for (const char *words = NULL; (words = fields_next(&account->notes, "note", words)) != NULL;)
        send(account, FRAME(AGENT_NOTE, .payload = frames_text(words)));
    if (account->clean)
        send(account, FRAME(AGENT_CLEAN, .number = account->log_bytes));
    send(account, FRAME(AGENT_REPORTED));
}

static struct item *add_item(struct account *account, uint32_t number)
{
    struct item *item = must(malloc(sizeof *item));
    *item = (struct item){ .number = number,
                           .memos = must(json_object()),
                           .requests = must(json_object()) };
    table_put(&account->by_number, number, item);
    TAILQ_INSERT_TAIL(&account->items, item, link);
    return item;
}

static void tell_ending(struct account *account, struct item *item)
{
    TAILQ_REMOVE(&account->items, item, link);
    TAILQ_INSERT_TAIL(&account->items, item, link);
    send(account, FRAME(AGENT_ENDED, item->number, .payload = item->ending));
}

void account_met_limit(struct account *account, uint32_t process, enum job_limit limit,
                       uint64_t amount)
{
    struct item *item = table_at(&account->by_number, process);
    item->limit = limit;
    item->limit_amount = amount;
    report_overtime(account, item);
}

void account_ended(struct account *account, uint32_t process, int status, int signal)
{
    struct item *item = table_at(&account->by_number, process);
    if (signal != 0)
        fields_add(&item->ending, "signal=%d", signal);
    else
        fields_add(&item->ending, "status=%d", status);
    if (item->limit != LIMIT_NONE) {
        fields_add(&item->ending, "limit=%s", order_limit_name(item->limit));
        fields_add(&item->ending, "amount=%" PRIu64, item->limit_amount);
    }
    tell_ending(account, item);
}

static void start(struct account *account, const struct frame *frame)
{
    struct item *item = add_item(account, frame->process);
    account->hooks.start(account->hooks.context, frame, &item->ending);
    item->started = item->ending.size == 0;
    if (item->started)
        send(account, FRAME(AGENT_STARTED, item->number));
    else
        tell_ending(account, item);
}

/* The memo is kept in the same step, so no coordinator can see the one without the other. */
static void answer(const struct account *account, struct item *item, const struct frame *frame)
{
    const char *line = fields_get(&frame->payload, "line");
    const char *memo = fields_get(&frame->payload, "memo");
    const char *value = fields_get(&frame->payload, "value");
    if (line == NULL || json_object_del(item->requests, request_key(frame->number).text) != 0)
        return;
    if (memo != NULL && value != NULL)
        json_object_set_new_nocheck(item->memos, memo, json_string_nocheck(value));
    if (item->ending.size == 0)
        account->hooks.answer(account->hooks.context, item->number, frame->number, line);
}

void account_obey(struct account *account, const struct frame *frame)
{
    struct item *item = table_at(&account->by_number, frame->process);
    bool is_new = item == NULL && frame->process < PROCESSES_MAX && account->order == NULL;
    if (frame->type == AGENT_START && is_new) {
        start(account, frame);
    } else if (frame->type == AGENT_KILL && is_new) {
        add_item(account, frame->process);
        account_ended(account, frame->process, 0, SIGKILL);
    } else if (frame->type == AGENT_KILL && item != NULL && item->ending.size == 0) {
        account->hooks.kill(account->hooks.context, frame->process);
    } else if (frame->type == AGENT_ANSWER && item != NULL) {
        answer(account, item, frame);
    }
}

void account_stop(struct account *account, json_t *order)
{
    if (account->clean || !json_is_object(order) ||
        (account->order != NULL && order_is_to_finish(order)))
        return;
    if (account->order == NULL) {
        account->order = json_incref(order);
        send_order(account);
    }
    account->hooks.stop(account->hooks.context, order);
}

bool account_request(struct account *account, uint32_t process, const char *text, size_t size)
{
    struct item *item = table_at(&account->by_number, process);
    uint64_t number = ++account->requests;
    json_object_set_new(item->requests, request_key(number).text, json_stringn_nocheck(text, size));
    send(account, FRAME(AGENT_REQUEST, process, number, frames_bytes(text, size)));
    return json_object_size(item->requests) < OPEN_REQUESTS_MAX;
}

void account_note(struct account *account, const char *words)
{
    fields_add(&account->notes, "note=%s", words);
    send(account, FRAME(AGENT_NOTE, .payload = frames_text(words)));
}

void account_clean(struct account *account, uint64_t log_bytes)
{
    account->clean = true;
    account->log_bytes = log_bytes;
    send(account, FRAME(AGENT_CLEAN, .number = log_bytes));
}
