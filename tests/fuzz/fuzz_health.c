/* Other members' lists of warnings, one a line, each after a byte that names its sender. */
#include "daemon/clients/health.h"
#include "daemon/warnings.h"
#include "fuzz/fuzz.h"
#include "lib/base/object.h"

enum {
    MEMBERS = 3,
};

static void check_list(const struct health *health)
{
    json_t *all = health_json(health);
    assert(json_array_size(all) <= (size_t)(MEMBERS - 1) * WARNINGS_MAX);
    size_t i;
    const json_t *warning;
    json_array_foreach (all, i, warning) {
        uint64_t rank = unsigned_at(warning, "rank");
        assert(rank > 0 && rank < MEMBERS);
        assert(strcmp(text_at(warning, "node"), health->membership->saved.view->nodes[rank].name) ==
               0);
    }
    char *text = json_dumps(all, 0);
    assert(text);
    free(text);
    json_decref(all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct membership membership = { .self.id = 1, .started = true, .live = true };
    if (!membership.saved.view) {
        struct view *view = membership.saved.view = view_copy(NULL, MEMBERS);
        view->count = view->member_count = MEMBERS;
        for (int i = 0; i < MEMBERS; i++)
            view->nodes[i] = (struct node_record){
                .id = (uint64_t)i + 1, .rank = i, .since = 1, .name = { (char)('a' + i) }
            };
    }
    assert(membership_quorate(&membership));
    struct health health = { .membership = &membership };
    for (struct input input = { data, size }; input.size > 0;) {
        unsigned sender = input_byte(&input);
        struct input line = input_line(&input);
        struct ring_event event = {
            .kind = sender == 'G' ? RING_EVENT_GAP : RING_EVENT_MESSAGE,
            .type = 'A',
            .from = (int)sender - '0',
            .channel = "ringd.health",
            .data = line.data,
            .size = line.size,
        };
        health_hear(&health, &event);
        check_list(&health);
    }
    health_close(&health);
    return 0;
}
