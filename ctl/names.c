/* ringctl names: what jobs have published with MPI_Publish_name. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ctl/commands.h"
#include "ctl/job/record.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

static void print_table(const json_t *names)
{
    if (json_array_size(names) == 0) {
        puts("no job has published a name");
        return;
    }
    int width = sizeof "NODE" - 1;
    size_t i;
    const json_t *entry;
    json_array_foreach (names, i, entry)
        width = MAX(width, (int)strlen(text_at(entry, "node")));
    printf("%s  JOB  %-*s  NAME%s\n", ctl_colour(CTL_BOLD), width, "NODE", ctl_colour(CTL_PLAIN));
    json_array_foreach (names, i, entry) {
        const char *name = text_at(entry, "name");
        printf("%5" PRIu64 "  %-*s  ", record_number(entry), width, text_at(entry, "node"));
        text_print_safe(stdout, name, strlen(name));
        putchar('\n');
    }
}

static int names_main(int argc, char **argv)
{
    bool json = ctl_only_json_option(argc, argv);
    struct ring_client *client = ctl_connect();
    if (client == NULL)
        return CTL_FAILED;
    json_t *entries;
    if (ring_registry_list(client, RECORD_NAMES, &entries, NULL) < 0)
        ctl_fail("cannot list the names: %s", ring_error_text());
    ring_close(client);
    if (entries == NULL)
        return CTL_FAILED;

    json_t *names = json_array(), *entry;
    const char *key;
    json_object_foreach (entries, key, entry) {
        if (strstr(key, RECORD_NAMES RECORD_HIDDEN_NAME) == key)
            continue;
        json_object_set_new(entry, "name", json_string(key + strlen(RECORD_NAMES)));
        json_object_del(entry, "request");
        json_array_append(names, entry);
    }
    json_t *report = json_pack("{so}", "names", names);
    if (json)
        ctl_print_json(report);
    else
        print_table(names);
    json_decref(report);
    json_decref(entries);
    return CTL_DONE;
}

const struct ctl_command ctl_names = {
    .name = "names",
    .summary = "List the published MPI service names",
    .usage = "[--json]",
    .help = "Lists the names that running jobs have published with MPI_Publish_name.\n\n"
            "  --json  print JSON, which has their MPI ports too\n"
            "\n  ringctl names --json\n",
    .run = names_main,
};
