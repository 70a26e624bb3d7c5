/* What the user sees while files go to the nodes. */
#include "ctl/job/supplying.h"

#include "ctl/options.h"
#include "ctl/scatter/progress.h"
#include "jobs/protocol/caller.h"

enum {
    NAMED_MAX = 6,
};

static void draw(void *context, uint64_t done_bytes, uint64_t total_bytes)
{
    struct progress *bar = context;
    if (done_bytes == total_bytes) {
        progress_hide(bar);
        bar->total_bytes = 0;
        return;
    }
    if (bar->total_bytes == 0)
        *bar = progress_start(total_bytes);
    bar->total_bytes = total_bytes;
    progress_show(bar, done_bytes);
}

struct shipment_watcher supplying_bar(void)
{
    static struct progress bar;
    return (struct shipment_watcher){ draw, &bar };
}

static void name_namesakes(const struct supply *supply, const struct new_site *sites, size_t count)
{
    struct error nodes = { "" }, words;
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (sites[i].in_namesake && found++ < NAMED_MAX)
            error_append(&nodes, "%s%s", found > 1 ? ", " : "", sites[i].node->name);
    }
    if (found == 0)
        return;
    if (found > NAMED_MAX)
        error_append(&nodes, " and %zu more", found - NAMED_MAX);
    caller_explain(&words, fields_get(&supply->setup, "caller"), nodes.text);
    ctl_fail("%s", words.text);
}

int supplying_sites(struct ring_client *client, uint64_t job, struct supply *supply,
                    struct new_site *sites, size_t count, struct error *error)
{
    supply->watcher = supplying_bar();
    supply->tells = true;
    if (supply_sites(client, job, supply, sites, count, error) < 0)
        return -1;
    name_namesakes(supply, sites, count);
    return 0;
}
