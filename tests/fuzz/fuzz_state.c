/* The state file: as it is, and with a checksum that fits, to reach the fields behind it. */
#include <sodium.h>

#include "daemon/cluster/state.h"
#include "fuzz/fuzz.h"

static void parse(const char *text, size_t size)
{
    struct identity identity;
    struct saved_state saved;
    struct error error;
    if (state_parse(text, size, &identity, &saved, &error) == 0)
        assert(identity.id != 0 && node_name_valid(identity.name));
    else
        assert(!saved.view && !saved.accepted && error.text[0] != '\0');
    view_release(saved.view);
    view_release(saved.accepted);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse((const char *)data, size);
    json_t *file = input_json((struct input){ data, size });
    char *state = json_dumps(json_object_get(file, "state"), JSON_COMPACT | JSON_SORT_KEYS);
    if (state) {
        unsigned char hash[16];
        char sum[2 * sizeof hash + 1];
        crypto_generichash(hash, sizeof hash, (unsigned char *)state, strlen(state), NULL, 0);
        json_object_set_new(file, "checksum",
                            json_string(sodium_bin2hex(sum, sizeof sum, hash, sizeof hash)));
        char *mended = json_dumps(file, 0);
        parse(mended, strlen(mended));
        free(mended);
    }
    free(state);
    json_decref(file);
    return 0;
}
