/* ringctl send */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "lib/base/util.h"

enum {
    PAUSE_MS = 20,
};

struct sending {
    struct ring_client *client;
    int to;
    const char *channel;
    char *buffer; /* for one message and a little more, so that excess is noticed */
    struct ring_tally tally;
    int failure;      /* the code of the first in the tally */
    bool turned_away; /* the last message was not even queued */
};

#define BUFFER_BYTES (RING_MESSAGE_MAX + 8)
#define READ_BYTES (64 * KIB)

static bool resolve_target(struct sending *sending, const char *node)
{
    if (!node || strcasecmp(node, "left") == 0 || strcasecmp(node, "right") == 0) {
        sending->to = !node ? RING_ALL : strcasecmp(node, "left") == 0 ? RING_LEFT : RING_RIGHT;
        return true;
    }
    struct ring_members *members;
    const struct ring_member *member = NULL;
    if (ring_members_get(sending->client, CTL_REQUEST_TIMEOUT_MS, &members) != 0)
        ctl_fail("%s", ring_error_text());
    else if ((member = ctl_find_member(members, node)))
        sending->to = member->rank;
    ring_members_destroy(members);
    return member != NULL;
}

/* Wait for the outcomes so far, and add them up. Returns whether all were confirmed. */
static bool collect_outcomes(struct sending *sending)
{
    struct ring_tally *total = &sending->tally;
    struct ring_tally more;
    int result = ring_flush(sending->client, RING_FOREVER, &more);
    if (result != 0 && total->first_failed == 0) {
        total->first_failed = total->confirmed + more.first_failed;
        sending->failure = result;
    }
    total->confirmed += more.confirmed;
    total->refused += more.refused;
    total->unknown += more.unknown;
    return total->first_failed == 0;
}

static int post(struct sending *sending, const void *data, size_t size)
{
    int result =
        ring_post(sending->client, sending->to, sending->channel, data, size, RING_FOREVER);
    sending->turned_away = result == RING_EREFUSED || result == RING_ECLOSED;
    return result;
}

static int post_file(struct sending *sending, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    size_t size = file ? fread(sending->buffer, 1, BUFFER_BYTES, file) : 0;
    int status = CTL_DONE;
    if (!file || ferror(file))
        status = ctl_fail("cannot read %s: %s", path, strerror(errno));
    else if (size > RING_MESSAGE_MAX)
        status = ctl_fail("%s is larger than 16 MiB, the most for a message; split it", path);
    else if (post(sending, sending->buffer, size) != 0)
        status = ctl_fail("%s", ring_error_text());
    if (file && file != stdin)
        fclose(file);
    return status;
}

/* Standard input, cut into lines where it lies in the buffer. */
struct input {
    char *line; /* the next */
    char *end;
    bool ended;
    bool failed;
};

/* Input may never end, so outcomes are looked at whenever it pauses. A failure ends it. */
static void read_more(struct sending *sending, struct input *input)
{
    size_t held = (size_t)(input->end - input->line);
    if (input->line != sending->buffer)
        input->line = memmove(sending->buffer, input->line, held);
    input->end = input->line + held;

    struct pollfd readable = { .fd = STDIN_FILENO, .events = POLLIN };
    ssize_t count = poll(&readable, 1, PAUSE_MS) == 0 && !collect_outcomes(sending)
                        ? -1
                        : read(STDIN_FILENO, input->end, MIN(BUFFER_BYTES - held, READ_BYTES));
    input->end += MAX(count, 0);
    input->ended = count <= 0;
    input->failed = count < 0;
}

/* Returns NULL at the end of the input. A line that would not fit the buffer is cut off. */
static const char *read_line(struct sending *sending, struct input *input, size_t *size)
{
    *size = 0;
    for (;;) {
        char *line = input->line;
        size_t held = (size_t)(input->end - line);
        char *newline = memchr(line + *size, '\n', held - *size);
        if (newline) {
            input->line = newline + 1;
            *size = (size_t)(newline - line) - (newline > line && newline[-1] == '\r');
            return line;
        }
        *size = held;
        if (input->ended || held == BUFFER_BYTES) {
            input->line = input->end;
            return held > 0 && !input->failed ? line : NULL;
        }
        read_more(sending, input);
    }
}

static int post_lines(struct sending *sending)
{
    struct input input = { .line = sending->buffer, .end = sending->buffer };
    size_t size;
    uintmax_t line = 1;
    for (const char *text; (text = read_line(sending, &input, &size)); line++) {
        size_t bom = line == 1 && size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        if (size - bom > RING_MESSAGE_MAX)
            return ctl_fail("line %ju is longer than 16 MiB, the most for a message; it and the "
                            "rest were not sent",
                            line);
        if (post(sending, text + bom, size - bom) != 0)
            return ctl_fail("line %ju and the rest were not sent: %s", line, ring_error_text());
    }
    if (sending->failure != 0)
        return ctl_fail("stopped reading before line %ju", line);
    return input.failed ? ctl_fail("cannot read standard input: %s", strerror(errno)) : CTL_DONE;
}

static int report_outcomes(struct sending *sending, bool json)
{
    struct ring_tally *tally = &sending->tally;
    bool confirmed = collect_outcomes(sending);
    if (sending->turned_away) {
        tally->refused++;
        tally->first_failed = confirmed ? tally->confirmed + 1 : tally->first_failed;
    }
    if (json) {
        json_t *counts = json_pack("{s:I, s:I, s:I, s:I}", "confirmed", tally->confirmed, "refused",
                                   tally->refused, "unknown", tally->unknown, "first_failed",
                                   tally->first_failed);
        ctl_print_json(counts);
        json_decref(counts);
    }
    if (confirmed)
        return CTL_DONE;
    return ctl_fail(
        "%ju confirmed, %ju refused, %ju unknown; message %ju was the first to fail: %s",
        (uintmax_t)tally->confirmed, (uintmax_t)tally->refused, (uintmax_t)tally->unknown,
        (uintmax_t)tally->first_failed, ring_strerror(sending->failure));
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "to", required_argument, NULL, 't' },
        { "channel", required_argument, NULL, 'c' },
        { "file", required_argument, NULL, 'f' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    struct sending sending = { 0 };
    const char *node = NULL;
    const char *path = NULL;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 't')
            node = optarg;
        else if (option == 'c')
            sending.channel = optarg;
        else if (option == 'f')
            path = optarg;
        else
            json = true;
    }
    if (argc - optind > (path ? 0 : 1))
        return ctl_usage("give one TEXT, in quotes if it has spaces, or one --file");

    int status = CTL_FAILED;
    sending.buffer = malloc(BUFFER_BYTES);
    sending.client = sending.buffer ? ctl_connect() : NULL;
    if (sending.client && resolve_target(&sending, node)) {
        if (optind < argc)
            status = post(&sending, argv[optind], strlen(argv[optind])) == 0
                         ? CTL_DONE
                         : ctl_fail("%s", ring_error_text());
        else
            status = path ? post_file(&sending, path) : post_lines(&sending);
        status |= report_outcomes(&sending, json);
    }
    ring_close(sending.client);
    free(sending.buffer);
    return status;
}

const struct ctl_command ctl_send = {
    .name = "send",
    .summary = "Send messages to every node, or to one",
    .usage = "[--to NODE|left|right] [--channel NAME] [--json] [TEXT | --file FILE]",
    .help =
        "Send TEXT, or else each line of standard input, as a message. Exit with 0 only once all\n"
        "are confirmed.\n"
        "\n"
        "  --to NODE       to that node only (type B), not to all in one order (type A)\n"
        "  --channel NAME  the default is \"default\"\n"
        "  --file FILE     send the file's exact bytes as one message, of up to 16 MiB\n"
        "  --json          print how many were confirmed, refused and unknown\n"
        "\n"
        "Examples:\n"
        "  ringctl send 'hello, everyone'\n"
        "  tail -f app.log | ringctl send --channel logs --to right\n",
    .run = run,
};
