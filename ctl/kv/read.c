/* ringctl kv get, list and watch */
#include <unistd.h>

#include "ctl/kv/kv.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    RETRY_US = 100000,
    LEAST_WATCH_MS = 200, /* so that a timeout of 0 still prints the changes that there are */
};

static json_t *entry_json(const struct ring_entry *entry)
{
    json_t *object = json_object();
    ctl_set_bytes(object, "key", entry->key.data, entry->key.size);
    if (entry->deleted)
        json_object_set_new(object, "deleted", json_true());
    else
        ctl_set_bytes(object, "value", entry->value.data, entry->value.size);
    json_object_set_new(object, "revision", json_integer((json_int_t)entry->revision));
    if (entry->lease)
        json_object_set_new(object, "lease", json_string(entry->lease));
    return object;
}

static void print_json(json_t *object)
{
    ctl_print_json(object);
    json_decref(object);
}

/* Safe for a terminal, but for this one character, which is shown as given. */
static void print_safe(struct ring_bytes bytes, char special, const char *shown)
{
    const char *from = bytes.data, *end = from + bytes.size;
    for (const char *at; (at = memchr(from, special, (size_t)(end - from))); from = at + 1) {
        text_print_safe(stdout, from, (size_t)(at - from));
        fputs(shown, stdout);
    }
    text_print_safe(stdout, from, (size_t)(end - from));
}

/* One line whatever the bytes, in which the first tab ends the key. */
static void print_pair(const struct ring_entry *entry)
{
    print_safe(entry->key, '\t', "\\x09");
    if (!entry->deleted) {
        putchar('\t');
        text_print_safe(stdout, entry->value.data, entry->value.size);
    }
    putchar('\n');
}

static void print_value(struct ring_bytes value)
{
    if (isatty(STDOUT_FILENO))
        print_safe(value, '\n', "\n");
    else
        fwrite(value.data, 1, value.size, stdout);
    putchar('\n');
}

int kv_get(const struct kv_order *order)
{
    struct ring_bytes key = ctl_key("the key", order->words[0]);
    struct ring_client *client = ctl_connect();
    if (!client)
        return CTL_FAILED;
    struct ring_entries *found;
    int result = ring_kv_get(client, key, order->timeout_ms, &found);
    ring_close(client);
    if (result == RING_EABSENT)
        return ctl_fail("there is no key \"%s\"", order->words[0]);
    if (result != 0)
        return ctl_fail("%s", ring_error_text());
    if (order->json)
        print_json(entry_json(found->entries));
    else
        print_value(found->entries->value);
    ring_entries_destroy(found);
    return CTL_DONE;
}

static struct ring_bytes prefix_of(const struct kv_order *order)
{
    bool given = order->word_count > 0 && order->words[0][0] != '\0';
    return given ? ctl_key("the prefix", order->words[0]) : ring_text("");
}

/* Replace *page with the one after it; or with NULL at the end, or on failure. */
static int turn_page(struct ring_client *client, const struct kv_order *order,
                     struct ring_entries **page)
{
    struct ring_entries *last = *page;
    *page = NULL;
    int result = 0;
    if (last->more && last->count > 0)
        result = ring_kv_list(client, prefix_of(order), last->entries[last->count - 1].key,
                              order->timeout_ms, page);
    ring_entries_destroy(last);
    return result;
}

int kv_list(const struct kv_order *order)
{
    struct ring_bytes prefix = prefix_of(order);
    struct ring_client *client = ctl_connect();
    if (!client)
        return CTL_FAILED;
    struct ring_entries *page;
    int result = ring_kv_list(client, prefix, ring_text(""), order->timeout_ms, &page);
    /* The first page's revision: a watch from there makes up for what the others missed. */
    json_t *report =
        json_pack("{s:I, s:[]}", "revision", (json_int_t)(page ? page->revision : 0), "entries");
    for (; page; result = turn_page(client, order, &page)) {
        for (size_t i = 0; i < page->count; i++) {
            if (order->json)
                json_array_append_new(json_object_get(report, "entries"),
                                      entry_json(&page->entries[i]));
            else
                print_pair(&page->entries[i]);
        }
    }
    if (result == 0 && order->json)
        ctl_print_json(report);
    json_decref(report);
    ring_close(client);
    return result == 0 ? CTL_DONE : ctl_fail("%s", ring_error_text());
}

struct watch {
    const struct kv_order *order;
    struct ring_client *client; /* NULL while the daemon is away */
    uint64_t revision;
    uint64_t printed;
};

static int find_start(struct watch *watch)
{
    const struct kv_order *order = watch->order;
    struct ring_entries *now;
    if (ring_kv_list(watch->client, prefix_of(order), ring_text(""), CTL_REQUEST_TIMEOUT_MS,
                     &now) != 0)
        return ctl_fail("%s", ring_error_text());
    uint64_t latest = now->revision;
    ring_entries_destroy(now);
    watch->revision = order->has_revision ? order->revision : latest;
    if (watch->revision > latest)
        return ctl_fail("cannot watch from revision %ju: the ring's latest is %ju",
                        (uintmax_t)watch->revision, (uintmax_t)latest);
    return CTL_DONE;
}

static bool has_enough(const struct watch *watch)
{
    return watch->order->count > 0 && watch->printed == watch->order->count;
}

static int print_next_changes(struct watch *watch, int timeout_ms)
{
    struct ring_entries *changes = NULL;
    int result = watch->client ? 0 : ring_connect(ctl_socket(), &watch->client);
    if (result == 0)
        result = ring_kv_watch(watch->client, prefix_of(watch->order), watch->revision, timeout_ms,
                               &changes);
    if (result != 0)
        return result;
    for (size_t i = 0; i < changes->count && !has_enough(watch); i++, watch->printed++) {
        const struct ring_entry *change = &changes->entries[i];
        if (watch->order->json) {
            print_json(entry_json(change));
        } else {
            printf("%ju\t%s\t", (uintmax_t)change->revision, change->deleted ? "del" : "put");
            print_pair(change);
        }
    }
    fflush(stdout);
    watch->revision = changes->revision;
    ring_entries_destroy(changes);
    return 0;
}

/* It sits out a daemon's restart or a lost quorum, since it knows where to go on from. */
static int follow(struct watch *watch)
{
    int timeout_ms = watch->order->timeout_ms;
    uint64_t deadline_ms =
        clock_deadline_ms(timeout_ms < 0 ? timeout_ms : MAX(timeout_ms, LEAST_WATCH_MS));
    bool interrupted = false;
    while (!has_enough(watch) && !ferror(stdout) && clock_left_ms(deadline_ms) != 0) {
        int result = print_next_changes(watch, clock_left_ms(deadline_ms));
        if (result == RING_EEXPIRED || result == RING_EPROTOCOL)
            return ctl_fail("%s", ring_error_text());
        bool failed = result != 0 && result != RING_ETIMEOUT;
        if (failed && !interrupted)
            ctl_fail("%s; waiting to go on from revision %ju", ring_error_text(),
                     (uintmax_t)watch->revision);
        interrupted = failed;
        if (failed) {
            ring_close(watch->client);
            watch->client = NULL;
            usleep(RETRY_US);
        }
    }
    if (watch->printed < watch->order->count && !ferror(stdout))
        return ctl_fail("timed out after %ju of %ju changes", (uintmax_t)watch->printed,
                        (uintmax_t)watch->order->count);
    return interrupted ? CTL_FAILED : CTL_DONE;
}

int kv_watch(const struct kv_order *order)
{
    struct watch watch = { .order = order, .client = ctl_connect() };
    int status = watch.client ? find_start(&watch) : CTL_FAILED;
    if (status == CTL_DONE)
        status = follow(&watch);
    ring_close(watch.client);
    return status;
}
