/* Scatter with no command: each line is a type-B message for its node's subscribers. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ctl/ctl.h"
#include "ctl/scatter/progress.h"
#include "ctl/scatter/scatter.h"
#include "jobs/protocol/frames.h"
#include "lib/base/util.h"

struct dealer {
    struct ring_client *client;
    const struct shares *shares;
    const char *channel;
    struct progress progress;
    struct bytes text; /* read, and not yet a whole line */
};

/* Post the whole lines that have been read, whose newlines can only be from `fresh` on. */
static int post_lines(struct dealer *dealer, int rank, size_t fresh, struct error *error)
{
    struct bytes *text = &dealer->text;
    for (const char *end; (end = memchr(text->data + fresh, '\n', text->size - fresh)); fresh = 0) {
        size_t length = (size_t)(end - text->data);
        if (ring_post(dealer->client, rank, dealer->channel, text->data, length, RING_FOREVER) < 0)
            return error_set(error, "%s", ring_error_text());
        bytes_consume(text, length + 1);
    }
    return 0;
}

static int post_share(struct dealer *dealer, const struct share *share, int rank,
                      struct error *error)
{
    struct bytes *text = &dealer->text;
    bytes_clear(text);
    for (off_t at = share->start; at < share->end;) {
        size_t fresh = text->size;
        size_t size = MIN(AGENT_CHUNK_BYTES, (size_t)(share->end - at));
        if (shares_read(dealer->shares, at, bytes_reserve(text, size), size, error) < 0)
            return -1;
        text->size += size;
        at += (off_t)size;
        if (at == share->end && text->data[text->size - 1] != '\n')
            bytes_append(text, "\n", 1);
        if (post_lines(dealer, rank, fresh, error) < 0)
            return -1;
        progress_show(&dealer->progress, (uint64_t)(at - dealer->shares->start));
    }
    return 0;
}

/* Returns how many lines the node is known to hold. */
static uint64_t deal(struct dealer *dealer, const struct share *share,
                     const struct ring_member *node)
{
    struct error error;
    struct ring_tally tally = { 0 };
    int result = post_share(dealer, share, node->rank, &error);
    if (ring_flush(dealer->client, RING_FOREVER, &tally) < 0)
        result = error_set(&error, "%s", ring_error_text());
    progress_hide(&dealer->progress);
    if (result < 0)
        ctl_fail("lines %" PRIu64 "-%" PRIu64 " may not have reached %s: %s",
                 share->first_line +
                     (tally.first_failed ? tally.first_failed - 1 : tally.confirmed),
                 share->first_line + share->lines - 1, node->name, error.text);
    return tally.confirmed;
}

int scatter_messages(struct ring_client *client, const struct placement *placement,
                     const struct shares *shares, const char *channel, bool json)
{
    if (shares->longest_bytes > RING_MESSAGE_MAX)
        return ctl_fail("%s:%" PRIu64 ": its %" PRIu64 " bytes exceed a message's limit of %zu, so "
                        "nothing was sent; with a command, lines have no limit",
                        shares->origin, shares->longest_line, shares->longest_bytes,
                        RING_MESSAGE_MAX);
    struct dealer dealer = {
        .client = client,
        .shares = shares,
        .channel = channel,
        .progress = progress_start((uint64_t)(shares->end - shares->start)),
    };
    int status = CTL_DONE;
    json_t *list = json_array();
    for (size_t i = 0; i < placement->count; i++) {
        const struct share *share = &shares->each[i];
        const struct ring_member *node = placement->nodes[i];
        uint64_t confirmed = deal(&dealer, share, node);
        if (confirmed != share->lines)
            status = CTL_FAILED;
        json_array_append_new(
            list, json_pack("{ss si sI sI sI}", "node", node->name, "rank", node->rank,
                            "first_line", (json_int_t)share->first_line, "lines",
                            (json_int_t)share->lines, "confirmed", (json_int_t)confirmed));
        if (!json)
            printf("%s: %" PRIu64 " line%s\n", node->name, confirmed, confirmed == 1 ? "" : "s");
    }
    json_t *report = json_pack("{sI so}", "lines", (json_int_t)shares->lines, "shares", list);
    if (json)
        ctl_print_json(report);
    json_decref(report);
    bytes_clear(&dealer.text);
    return status;
}
