/* Messages, one a line, from a member of the registry; the input as a whole is one more, an
 * operation and its value. After an 'F', the lines are instead those of a file, and get their
 * checksums. */
#include "fuzz/fuzz.h"
#include "support/copies.h"

static void load(struct input input)
{
    while (input.size > 0) {
        struct input line = input_line(&input);
        json_t *json = input_json(line);
        if (json_is_object(json)) {
            image_append_line(&copies[0].file, json);
        } else {
            json_decref(json);
            bytes_append(&copies[0].file, line.data, line.size);
        }
    }
    copies_restart(0);
}

static void hear(json_t *message)
{
    if (json_is_object(message))
        copies_deliver(0, message);
    json_decref(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    copies_open();
    if (size > 0 && data[0] == 'F') {
        input_byte(&input);
        load(input);
        input.size = 0;
    }
    copies_change_view(0x1);
    copies_settle();
    while (input.size > 0)
        hear(input_json(input_line(&input)));
    hear(registry_decode((const char *)data, size));

    /* Whatever the first was given, a newcomer gets the same, and so does its next start. */
    copies_change_view(0x3);
    copies_settle();
    const struct table *original = &copies[0].registry.table, *copy = &copies[1].registry.table;
    assert(copies[1].registry.synced && original->digest == copy->digest);
    copies_restart(1);
    assert(copies[1].finding == JOURNAL_SOUND);
    for (unsigned kind = 0; kind < KIND_OWNED; kind++)
        assert(json_equal(original->entries[kind], copy->entries[kind]));
    copies_close();
    return 0;
}
