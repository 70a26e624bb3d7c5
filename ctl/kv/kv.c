/* ringctl kv: its command line. */
#include "ctl/kv/kv.h"

#include <limits.h>
#include <stdlib.h>

#include "ctl/commands.h"

static const struct option options[] = {
    { "if-revision", required_argument, NULL, 'i' },
    { "from", required_argument, NULL, 'f' },
    { "count", required_argument, NULL, 'n' },
    { "timeout", required_argument, NULL, 't' },
    { "json", no_argument, NULL, 'j' },
    { 0 },
};

static const struct verb {
    const char *name;
    const char *words;
    size_t least, most;
    const char *options;
    int (*run)(const struct kv_order *order);
} verbs[] = {
    { "put", "a KEY and a VALUE", 2, 2, "itj", kv_put },
    { "get", "one KEY", 1, 1, "tj", kv_get },
    { "del", "one KEY", 1, 1, "itj", kv_del },
    { "list", "one PREFIX at most", 0, 1, "tj", kv_list },
    { "watch", "one PREFIX at most", 0, 1, "fntj", kv_watch },
    { "txn", "steps, as in: if KEY REVISION put KEY VALUE del KEY", 2, SIZE_MAX, "tj", kv_txn },
};

static const struct verb *find_verb(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (strcmp(name, verbs[i].name) == 0)
            return &verbs[i];
    }
    exit(ctl_usage("say what to do: put, get, del, list, watch or txn"));
}

static int run(int argc, char **argv)
{
    struct kv_order order = { .timeout_ms = RING_FOREVER };
    bool given[CHAR_MAX] = { false };
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1; given[option] = true) {
        if (option == 'i' || option == 'f')
            order.revision =
                ctl_number(option == 'i' ? "--if-revision" : "--from", optarg, 0, INT64_MAX);
        else if (option == 'n')
            order.count = ctl_number("--count", optarg, 1, INT64_MAX);
        else if (option == 't')
            order.timeout_ms = ctl_timeout_ms("--timeout", optarg);
    }
    const struct verb *verb = find_verb(optind < argc ? argv[optind] : "");
    for (const struct option *option = options; option->name; option++) {
        if (given[option->val] && !strchr(verb->options, option->val))
            return ctl_usage("--%s does not go with kv %s", option->name, verb->name);
    }
    order.words = argv + optind + 1;
    order.word_count = (size_t)(argc - optind - 1);
    if (order.word_count < verb->least || order.word_count > verb->most)
        return ctl_usage("kv %s takes %s", verb->name, verb->words);
    order.json = given['j'];
    order.has_revision = given['i'] || given['f'];
    if (verb->run != kv_watch && order.timeout_ms == 0)
        return ctl_usage("--timeout is 0; kv %s needs time to ask the ring", verb->name);
    if (verb->run != kv_watch && !given['t'])
        order.timeout_ms = CTL_REQUEST_TIMEOUT_MS;
    return verb->run(&order);
}

const struct ctl_command ctl_kv = {
    .name = "kv",
    .summary = "Store, read and watch values that all nodes share",
    .usage = "put|get|del|list|watch|txn [ARGUMENT]... [OPTION]...",
    .help =
        "Keys and values are any bytes. A change returns once it is on a quorum's disks.\n"
        "\n"
        "  put KEY VALUE    store a value; a VALUE of - is read from standard input\n"
        "  get KEY          print the value and a newline, or exit with 1\n"
        "  del KEY          delete it, if it is there\n"
        "  list [PREFIX]    print keys and values, a pair a line\n"
        "  watch [PREFIX]   print each change as it is made\n"
        "  txn STEP...      all or none of: if KEY REVISION, put KEY VALUE, del KEY\n"
        "\n"
        "  --if-revision N  put, del: only if the key has this revision; 0 if it is absent\n"
        "  --from REVISION  watch: begin with the changes after this revision\n"
        "  --count N        watch: stop after N changes\n"
        "  --timeout D      give up after this long; by default 10s, and for watch never\n"
        "  --json           with revisions; what is not UTF-8 is in key_base64 or value_base64\n"
        "\n"
        "Examples:\n"
        "  ringctl kv put model/current v42\n"
        "  ringctl kv put config - < config.yaml\n"
        "  ringctl kv txn if model/current 7 put model/current v43 put model/previous v42\n",
    .run = run,
};
