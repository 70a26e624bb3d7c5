/* A process's share of its site's slots and GPUs. */
#include "jobs/agent/share.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/protocol/cores.h"
#include "lib/base/bounds.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* A kind for cores_bind(), or NULL. */
static const char *binding(const struct bytes *fields)
{
    const char *kind = fields_get(fields, "bind");
    if (kind == NULL)
        return fields_get(fields, "slot") != NULL ? "core" : NULL;
    return strcmp(kind, "none") != 0 ? kind : NULL;
}

void share_prepare(struct bytes *fields, const struct bytes *node)
{
    if (binding(fields) == NULL)
        return;
    cores_survey();
    /* The slots in a set-up that was passed on are another site's. */
    if (fields_get(node, "grant") != NULL)
        fields_add(fields, "granted=yes");
    fields_add(fields, "node_slots=%" PRIu64, fields_number(node, "slots"));
    fields_add(fields, "first_core=%" PRIu64, fields_number(node, "first_core"));
}

static size_t count_fields(const struct bytes *fields, const char *key)
{
    size_t count = 0;
    for (const char *item = NULL; (item = fields_next(fields, key, item)) != NULL;)
        count++;
    return count;
}

/* Put up to `width` of the fields called `key` into `share`. Returns how many. */
static size_t pick(const struct bytes *fields, const char *key, size_t width, unsigned *share)
{
    size_t count = count_fields(fields, key);
    if (count == 0)
        return 0;
    size_t first = fields_number(fields, "place") * width % count, index = 0, picked = 0;
    for (const char *item = NULL; (item = fields_next(fields, key, item)) != NULL; index++) {
        if ((index + count - first) % count < width)
            share[picked++] = (unsigned)strtoul(item, NULL, 10);
    }
    return picked;
}

static void show_gpus(const struct bytes *fields)
{
    unsigned gpus[OFFER_GPUS_MAX];
    size_t count = pick(fields, "gpu", MIN(fields_number(fields, "gpus"), COUNT_OF(gpus)), gpus);
    char list[OFFER_GPUS_MAX * sizeof "63,"] = "";
    for (size_t i = 0; i < count; i++)
        text_append(list, sizeof list, "%s%u", i > 0 ? "," : "", gpus[i]);
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
}

/* A site may have more processes than it was granted for, after a spawn or the loss of a node. */
static int bind_to_slots(const struct bytes *fields, unsigned width, struct error *error)
{
    if (fields_number(fields, "node_slots") > cores_survey() ||
        fields_get(fields, "granted") == NULL ||
        fields_number(fields, "neighbours") * width > count_fields(fields, "slot"))
        return 0;
    static unsigned cores[OFFER_SLOTS_MAX];
    size_t count = pick(fields, "slot", MIN(width, COUNT_OF(cores)), cores);
    unsigned first = (unsigned)(fields_number(fields, "first_core") % cores_survey());
    for (size_t i = 0; i < count; i++)
        cores[i] += first;
    return cores_bind_to(cores, count, error);
}

int share_take(const struct bytes *fields, struct error *error)
{
    if (fields_get(fields, "gpus") != NULL)
        show_gpus(fields);
    unsigned width = (unsigned)MAX(fields_number(fields, "cores"), 1UL);
    bool has_slots = fields_get(fields, "slot") != NULL;
    const char *kind = binding(fields);
    if (kind == NULL)
        return 0;
    return has_slots && strcmp(kind, "core") == 0
               ? bind_to_slots(fields, width, error)
               : cores_bind(kind, width, (unsigned)fields_number(fields, "place"), error);
}
