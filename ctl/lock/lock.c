/* ringctl lock */
#include <stdlib.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/lock/hold.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    NOTE_SIZE = 200,
};

static json_t *claim_json(const struct ring_claim *claim)
{
    json_t *object = json_pack("{s:s, s:I, s:b}", "node", claim->node, "fence",
                               (json_int_t)claim->fence, "lost", claim->lost);
    ctl_set_bytes(object, "note", claim->note.data, claim->note.size);
    return object;
}

static void print_json(const struct ring_claims *all)
{
    json_t *locks = json_array(), *waiters = NULL;
    for (const struct ring_claim *claim = all->claims; claim < all->claims + all->count; claim++) {
        if (claim->place > 0) {
            json_array_append_new(waiters, claim_json(claim));
            continue;
        }
        json_t *lock = json_object();
        waiters = json_array();
        ctl_set_bytes(lock, "name", claim->name.data, claim->name.size);
        json_object_set_new(lock, "holder", claim_json(claim));
        json_object_set_new(lock, "waiters", waiters);
        json_array_append_new(locks, lock);
    }
    json_t *report = json_pack("{s:o}", "locks", locks);
    ctl_print_json(report);
    json_decref(report);
}

static void print_table(const struct ring_claims *all)
{
    int name_width = (int)strlen("LOCK"), node_width = (int)strlen("NODE");
    for (size_t i = 0; i < all->count; i++) {
        name_width = MAX(name_width, (int)MIN(all->claims[i].name.size, 40));
        node_width = MAX(node_width, (int)strlen(all->claims[i].node));
    }
    printf("%-*s  STATE  %-*s  %8s  NOTE\n", name_width, "LOCK", node_width, "NODE", "FENCE");
    for (const struct ring_claim *claim = all->claims; claim < all->claims + all->count; claim++) {
        const char *state = claim->place == 0 ? "holds" : "waits";
        text_print_safe(stdout, claim->name.data, claim->name.size);
        printf("%*s  %-5s  %-*s  %8ju  ", MAX(name_width - (int)claim->name.size, 0), "",
               claim->lost ? "lost" : state, node_width, claim->node, (uintmax_t)claim->fence);
        text_print_safe(stdout, claim->note.data, claim->note.size);
        putchar('\n');
    }
}

static int list(struct ring_client *client, bool json)
{
    struct ring_claims *all;
    if (ring_claims_get(client, CTL_REQUEST_TIMEOUT_MS, &all) != 0)
        return ctl_fail("%s", ring_error_text());
    if (json)
        print_json(all);
    else
        print_table(all);
    ring_claims_destroy(all);
    return CTL_DONE;
}

static int take_and_run(struct holding *holding, int timeout_ms)
{
    char note[NOTE_SIZE] = "";
    text_append(note, sizeof note, "pid %d:", getpid());
    for (char **word = holding->command; *word; word++)
        text_append(note, sizeof note, " %s", *word);

    unsigned flags = timeout_ms == 0 ? RING_TRY : 0;
    uint64_t deadline_ms = clock_deadline_ms(flags ? CTL_REQUEST_TIMEOUT_MS : timeout_ms);
    int result;
    do /* a grant that was lost before it could be used is asked for again */
        result = ring_lock(holding->client, holding->name, ring_text(note), flags,
                           clock_left_ms(deadline_ms), &holding->hold);
    while (result == RING_EEXPIRED);
    const char *name = holding->name.data;
    if (result == RING_ECONFLICT)
        return ctl_fail("the lock \"%s\" is taken; \"ringctl lock --list\" says by whom", name);
    if (result == RING_ETIMEOUT)
        return ctl_fail("timed out waiting for the lock \"%s\"", name);
    if (result != 0)
        return ctl_fail("cannot take the lock \"%s\": %s", name, ring_error_text());
    return hold_while_running(holding);
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "timeout", required_argument, NULL, 't' },
        { "list", no_argument, NULL, 'l' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    struct holding holding = { 0 };
    int timeout_ms = RING_FOREVER;
    bool listing = false, json = false;
    /* Words come in order, as option 1. The second begins the command, with or without "--". */
    for (int option; (option = ctl_option(argc, argv, "-", options)) != -1;) {
        if (option == 1 && holding.name.data) {
            optind--;
            break;
        }
        if (option == 1)
            holding.name = ctl_key("the lock's name", optarg);
        else if (option == 't')
            timeout_ms = ctl_timeout_ms("--timeout", optarg);
        else
            *(option == 'l' ? &listing : &json) = true;
    }
    holding.command = argv + optind;
    if (listing && (holding.name.data || optind < argc || timeout_ms != RING_FOREVER))
        return ctl_usage("--list takes no lock, command or timeout");
    if (!listing && (!holding.name.data || optind == argc))
        return ctl_usage("name a lock, and after -- the command to run");
    if (!listing && json)
        return ctl_usage("--json goes with --list");

    holding.client = ctl_connect();
    if (!holding.client)
        return CTL_FAILED;
    int status = listing ? list(holding.client, json) : take_and_run(&holding, timeout_ms);
    ring_close(holding.client);
    return status;
}

const struct ctl_command ctl_lock = {
    .name = "lock",
    .summary = "Run a command here while holding a lock of the whole ring",
    .usage = "NAME [--timeout D] -- COMMAND... | --list [--json]",
    .help =
        "Wait for the lock, in order of asking; run the command; exit with its status. RING_FENCE\n"
        "is a number that is greater for each later holder. If this node loses the lock, the\n"
        "command and all that it started are ended before the lock passes on.\n"
        "\n"
        "  --timeout D  exit with 1 if the lock has not come by then: 30, 90s, 10m or 2h.\n"
        "               With 0, take the lock only if it is free\n"
        "  --list       show every lock's holder and waiters\n"
        "  --json       the list as JSON\n"
        "\n"
        "Examples:\n"
        "  ringctl lock deploy -- ./migrate.sh\n"
        "  ringctl lock backup --timeout 0 -- ./backup.sh\n",
    .run = run,
};
