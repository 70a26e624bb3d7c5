/* ringctl recv */
#include <sys/stat.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static void print_json(const struct ring_event *event)
{
    json_t *object;
    if (event->kind == RING_EVENT_MESSAGE) {
        object = json_pack("{s:s, s:s#, s:i, s:o*, s:s}", "event", "message", "type", &event->type,
                           1, "from", event->from, "seq",
                           event->type == 'A' ? json_integer((json_int_t)event->seq) : NULL,
                           "channel", event->channel);
        ctl_set_bytes(object, "data", event->data, event->size);
    } else if (event->kind == RING_EVENT_VIEW) {
        json_t *ranks = json_array();
        for (size_t i = 0; i < event->rank_count; i++)
            json_array_append_new(ranks, json_integer(event->ranks[i]));
        object =
            json_pack("{s:s, s:I, s:o}", "event", "view", "view", event->view, "members", ranks);
    } else {
        object = json_pack("{s:s}", "event", "gap");
    }
    ctl_print_json(object);
    json_decref(object);
}

static void print_plain(const struct ring_event *event, bool terminal)
{
    if (event->kind == RING_EVENT_GAP)
        ctl_fail("gap: this node was out of the ring, and may have missed messages here");
    if (event->kind != RING_EVENT_MESSAGE)
        return;
    if (terminal)
        text_print_safe(stdout, event->data, event->size);
    else
        fwrite_unlocked(event->data, 1, event->size, stdout);
    putchar_unlocked('\n');
}

/* Only for a file: one long write to a slow pipe would look like a subscriber that has stopped. */
static void enlarge_buffer(void)
{
    static char buffer[256 * KIB];
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
}

/* Output is flushed whenever nothing more is ready. */
static int next_event(struct ring_client *client, uint64_t deadline_ms,
                      const struct ring_event **event)
{
    int result = ring_receive(client, 0, event);
    if (result != RING_ETIMEOUT)
        return result;
    fflush(stdout);
    return ring_receive(client, clock_left_ms(deadline_ms), event);
}

static int receive(struct ring_client *client, uint64_t count, int timeout_ms, bool json)
{
    /* What has been delivered already is printed even if there is no time to wait for more. */
    enum {
        LEAST_MS = 1000
    };
    uint64_t deadline_ms = clock_deadline_ms(timeout_ms);
    uint64_t cutoff_ms = timeout_ms < 0 ? UINT64_MAX : deadline_ms + LEAST_MS;
    bool terminal = isatty(STDOUT_FILENO);
    enlarge_buffer();
    uint64_t received = 0;
    while (received < count && !ferror_unlocked(stdout)) {
        const struct ring_event *event = NULL;
        int result =
            clock_left_ms(cutoff_ms) == 0 ? RING_ETIMEOUT : next_event(client, deadline_ms, &event);
        if (result == RING_ETIMEOUT && count == UINT64_MAX)
            return CTL_DONE;
        if (result == RING_ETIMEOUT)
            return ctl_fail("timed out after %ju of %ju messages", (uintmax_t)received,
                            (uintmax_t)count);
        if (result != 0)
            return ctl_fail("%s", ring_error_text());
        if (json)
            print_json(event);
        else
            print_plain(event, terminal);
        received += event->kind == RING_EVENT_MESSAGE;
    }
    return CTL_DONE;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "channel", required_argument, NULL, 'c' }, { "count", required_argument, NULL, 'n' },
        { "timeout", required_argument, NULL, 't' }, { "replay", no_argument, NULL, 'r' },
        { "json", no_argument, NULL, 'j' },          { 0 },
    };
    const char *channel = NULL;
    uint64_t count = UINT64_MAX;
    int timeout_ms = RING_FOREVER;
    unsigned flags = 0;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 'c')
            channel = optarg;
        else if (option == 'n')
            count = ctl_number("--count", optarg, 1, INT64_MAX);
        else if (option == 't')
            timeout_ms = ctl_timeout_ms("--timeout", optarg);
        else if (option == 'r')
            flags |= RING_REPLAY;
        else
            json = true;
    }
    if (optind < argc)
        return ctl_usage("unexpected argument \"%s\"", argv[optind]);

    struct ring_client *client = ctl_connect();
    if (!client)
        return CTL_FAILED;
    int status = ring_subscribe(client, channel, flags) == 0
                     ? receive(client, count, timeout_ms, json)
                     : ctl_fail("%s", ring_error_text());
    ring_close(client);
    return status;
}

const struct ctl_command ctl_recv = {
    .name = "recv",
    .summary = "Print the messages that this node delivers",
    .usage = "[--channel NAME] [--count N] [--timeout SECONDS] [--replay] [--json]",
    .help = "Print messages of both types, one a line, as they come.\n"
            "\n"
            "  --channel NAME     only that channel, not all\n"
            "  --count N          stop after N messages\n"
            "  --timeout SECONDS  stop after this long; a failure if --count is not reached\n"
            "  --replay           begin with the messages that the node still retains\n"
            "  --json             one object a line: messages with their senders, views and gaps\n"
            "\n"
            "Examples:\n"
            "  ringctl recv --channel logs\n"
            "  ringctl recv --replay --count 1 --timeout 5 --json\n",
    .run = run,
};
