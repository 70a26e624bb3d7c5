/* Several copies of the registry, fed by one ordered stream. */
#include "support/copies.h"

#include "lib/base/alloc.h"
#include "lib/ring/ring.h"

struct copy copies[COPIES];
uint16_t copies_protocol;

static json_t *in_flight; /* [from, to, message] */
static uint64_t view_number;
static struct registry_position view_floor;

static void send(void *context, int to, json_t *message)
{
    int from = (int)((struct copy *)context - copies);
    json_array_append_new(in_flight, json_pack("[i, i, o]", from, to, json_deep_copy(message)));
}

static void write_file(void *context, struct bytes text, uint64_t offset)
{
    struct copy *copy = context;
    if (!copy->disk_hangs) {
        copy->file.size = offset;
        bytes_append(&copy->file, text.data, text.size);
        copy->written = true;
    }
    bytes_clear(&text);
}

static void applied(void *context, int32_t from, const json_t *operation,
                    const struct registry_result *result)
{
    (void)from;
    (void)operation;
    ((struct copy *)context)->result = *result;
}

static void changed(void *context, const char *key)
{
    (void)context;
    (void)key;
}

static void notice(void *context, enum registry_notice what)
{
    ((struct copy *)context)->notices[what]++;
}

void copies_restart(unsigned index)
{
    struct copy *copy = &copies[index];
    struct registry_hooks hooks = { copy, send, write_file, applied, changed, notice };
    registry_close(&copy->registry);
    copy->finding =
        registry_open(&copy->registry, &hooks, (struct registry_tuning){ 64 * KIB, 5000, 1000 },
                      index + 1, copy->file.data, copy->file.size);
    copy->since = 0;
    copy->written = copy->disk_hangs = false;
}

void copies_open(void)
{
    in_flight = json_array();
    view_number = 0;
    view_floor = (struct registry_position){ 0 };
    copies_protocol = PROTOCOL_NEWEST;
    memset(copies, 0, sizeof copies);
    for (unsigned i = 0; i < COPIES; i++)
        copies_restart(i);
}

void copies_close(void)
{
    json_decref(in_flight);
    for (unsigned i = 0; i < COPIES; i++) {
        registry_close(&copies[i].registry);
        bytes_clear(&copies[i].file);
    }
}

void copies_change_view(unsigned members)
{
    for (size_t i = json_array_size(in_flight); i-- > 0;) {
        json_int_t from = json_integer_value(json_array_get(json_array_get(in_flight, i), 0));
        if (copies[from].since == 0 || !(members & (1U << from)))
            json_array_remove(in_flight, i);
    }
    struct view *view = view_copy(NULL, COPIES);
    view->number = ++view_number;
    view->protocol = copies_protocol;
    view->floor = view_floor;
    for (unsigned i = 0; i < COPIES; i++) {
        struct copy *copy = &copies[i];
        bool member = members & (1U << i);
        if (member || copy->since != 0)
            view_raise_floor(view, journal_position(&copy->registry.journal));
        copy->since = member && copy->since == 0 ? view_number : member * copy->since;
        if (member || copy->file.size > 0)
            view->nodes[view->count++] = (struct node_record){
                .id = i + 1,
                .rank = (int32_t)i,
                .since = copy->since,
                .standing = member ? STANDING_MEMBER : STANDING_LOST,
            };
    }
    view_floor = view->floor;
    view_sort(view);
    for (unsigned i = 0; i < COPIES; i++) {
        if (copies[i].since != 0)
            registry_view(&copies[i].registry, view);
    }
    view_release(view);
}

static void deliver(int from, int to, json_t *message)
{
    size_t size;
    char *bytes = registry_encode(message, &size);
    for (int i = 0; i < COPIES; i++) {
        if (copies[i].since == 0 || (to != RING_ALL && to != i))
            continue;
        json_t *received = registry_decode(bytes, size);
        copies[i].bytes_received += to == i ? size : 0;
        registry_deliver(&copies[i].registry, from, to == RING_ALL, received);
        json_decref(received);
    }
    free(bytes);
}

void copies_deliver(int from, json_t *message)
{
    deliver(from, RING_ALL, message);
}

bool copies_step(void)
{
    const json_t *next = json_array_get(in_flight, 0);
    if (next)
        deliver((int)json_integer_value(json_array_get(next, 0)),
                (int)json_integer_value(json_array_get(next, 1)), json_array_get(next, 2));
    bool busy = json_array_remove(in_flight, 0) == 0;
    for (struct copy *copy = copies; copy < copies + COPIES; copy++) {
        if (copy->written)
            registry_written(&copy->registry);
        copy->written = false;
        busy |= registry_flush(&copy->registry) || copy->written;
    }
    return busy || json_array_size(in_flight) > 0;
}

void copies_settle(void)
{
    while (copies_step())
        continue;
}
