/* What this node offers to the queue. */
#include "daemon/jobs/offer.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define SEPARATORS ", "

static json_t *split_labels(const char *text)
{
    json_t *labels = must(json_array());
    for (text += strspn(text, SEPARATORS); *text != '\0'; text += strspn(text, SEPARATORS)) {
        size_t length = strcspn(text, SEPARATORS);
        json_array_append_new(labels, json_stringn_nocheck(text, length));
        text += length;
    }
    return labels;
}

int offer_check_labels(const char *labels, struct error *error)
{
    json_t *list = split_labels(labels);
    size_t count = json_array_size(list);
    int result = 0;
    if (count == 0 || count > OFFER_LABELS_MAX)
        result = error_set(error, "it has %zu names; give 1 to %d", count, OFFER_LABELS_MAX);
    for (size_t i = 0; result == 0 && i < count; i++) {
        const char *label = json_string_value(json_array_get(list, i));
        if (!text_is_word(label, OFFER_LABEL_BYTES_MAX))
            result = error_set(error,
                               "\"%.80s\" cannot be a label; use up to %d letters, digits and "
                               "\"._-\"",
                               label, OFFER_LABEL_BYTES_MAX);
    }
    json_decref(list);
    return result;
}

/* The least that a file of this name says, in a cgroup and in those above it. Shortens `cgroup`. */
static uint64_t least_limit(const char *mount, char *cgroup, const char *name)
{
    uint64_t least = UINT64_MAX;
    for (char *end = cgroup + strlen(cgroup); end != NULL; end = strrchr(cgroup, '/')) {
        *end = '\0';
        char path[PATH_MAX] = "";
        text_append(path, sizeof path, "%s%s/%s", mount, cgroup, name);
        size_t size;
        char *text = file_read(path, KIB, &size, NULL);
        uint64_t limit = text != NULL ? strtoull(text, NULL, 10) : 0;
        least = limit != 0 ? MIN(least, limit) : least;
        free(text);
    }
    return least;
}

static uint64_t machine_memory(void)
{
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    size_t size;
    char *lines = file_read("/proc/self/cgroup", 64 * KIB, &size, NULL);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) != NULL;) {
        char *cgroup = strchr(line, '/');
        uint64_t limit = UINT64_MAX;
        if (strncmp(line, "0::/", strlen("0::/")) == 0)
            limit = least_limit("/sys/fs/cgroup", cgroup, "memory.max");
        else if (strstr(line, ":memory:/") != NULL)
            limit = least_limit("/sys/fs/cgroup/memory", cgroup, "memory.limit_in_bytes");
        bytes = MIN(bytes, limit);
    }
    free(lines);
    return bytes;
}

static unsigned machine_gpus(void)
{
    glob_t devices = { 0 };
    size_t count = glob("/dev/nvidia[0-9]*", 0, NULL, &devices) == 0 ? devices.gl_pathc : 0;
    globfree(&devices);
    return (unsigned)MIN(count, (size_t)OFFER_GPUS_MAX);
}

void offer_complete(struct offer *offer, unsigned cores)
{
    if (offer->slots == OFFER_UNSET)
        offer->slots = MIN(cores, (unsigned)OFFER_SLOTS_MAX);
    if (offer->memory_bytes == 0)
        offer->memory_bytes = machine_memory();
    if (offer->gpus == OFFER_UNSET)
        offer->gpus = machine_gpus();
}

json_t *offer_to_json(const struct offer *offer)
{
    return must(json_pack("{si sI si so}", "slots", (int)offer->slots, "memory",
                          (json_int_t)offer->memory_bytes, "gpus", (int)offer->gpus, "labels",
                          split_labels(offer->labels)));
}
