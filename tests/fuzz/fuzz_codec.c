/* A membership message. One that decodes must stay the same, whole or as a difference. */
#include "daemon/core/membership/codec.h"
#include "fuzz/fuzz.h"

/* What differences are from. */
static struct view *own_view(void)
{
    static struct view *view;
    if (view)
        return view;
    view = view_copy(NULL, 3);
    view->ring = view->number = 1;
    for (; view->count < 3; view->count++)
        view->nodes[view->count] = (struct node_record){
            .id = view->count + 1, .rank = view->next_rank++, .speaks = { 2, 2 }, .name = "a"
        };
    view_sort(view);
    return view;
}

static json_t *recode(json_t *json, struct view *base)
{
    struct message message;
    if (!codec_read_message(json, own_view(), &message))
        return NULL;
    message.base = base;
    struct encoder encoder = { 0 };
    const struct bytes *text = codec_write_message(&encoder, &message);
    json_t *again = json_loadb(text->data, text->size, 0, NULL);
    assert(again);
    codec_close(&encoder);
    view_release(message.view);
    return again;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = input_json((struct input){ data, size });
    json_object_set_new(json_object_get(json, "difference"), "base",
                        json_integer((json_int_t)codec_digest(own_view())));
    json_t *once = recode(json, NULL);
    json_t *difference = recode(once, own_view());
    json_t *twice = recode(difference, NULL);
    assert(!once || json_equal(once, twice));
    json_decref(twice);
    json_decref(difference);
    json_decref(once);
    json_decref(json);
    return 0;
}
