/* A membership message. One that decodes must survive encoding, and then stay the same. */
#include "daemon/core/membership/codec.h"
#include "fuzz/fuzz.h"

static json_t *recode(json_t *json)
{
    struct message message;
    if (!codec_to_message(json, &message))
        return NULL;
    json_t *again = codec_from_message(&message);
    view_release(message.view);
    return again;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = input_json((struct input){ data, size });
    json_t *once = recode(json);
    json_t *twice = recode(once);
    assert(!once || json_equal(once, twice));
    json_decref(twice);
    json_decref(once);
    json_decref(json);
    return 0;
}
