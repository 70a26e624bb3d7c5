/* A list of copies, as a node is offered it or reads it from its depot. Each line is an entry's
 * fields, with tabs between them. */
#include "fuzz/fuzz.h"
#include "jobs/protocol/depot.h"

static void check_name(const struct copy_list *list, const struct copy_file *file)
{
    char path[COPY_NAME_MAX + 3];
    int length = snprintf(path, sizeof path, "/%s/", file->name);
    assert(length < (int)sizeof path && !strstr(path, "/../") && !strstr(path, "//"));
    for (const struct copy_file *other = list->files; other < list->files + list->count; other++) {
        size_t common = strlen(other->name);
        if (other != file && strncmp(other->name, file->name, common) == 0)
            assert(file->name[common] != '\0' &&
                   (file->name[common] != '/' || (S_ISDIR(other->status.st_mode) && other < file)));
    }
}

static void read_entry(struct copy_list *list, struct input line)
{
    char *text = input_text(line);
    for (size_t i = 0; i < line.size; i++)
        text[i] = text[i] == '\t' ? '\0' : text[i];
    const struct bytes fields = frames_bytes(text, line.size + 1);
    struct error error;
    copy_take(list, &fields, &error);
    free(text);
}

/* A list survives spelling; with a byte spoilt, it is refused or as safe. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    size_t place = input_byte(&input), flip = input_byte(&input);
    struct copy_list list = { 0 };
    while (input.size > 0)
        read_entry(&list, input_line(&input));
    struct bytes setup = { 0 }, text = { 0 }, again = { 0 };
    depot_spell(&setup, &list, &text);
    for (int round = 0; round < 2; round++) {
        copy_clear(&list);
        bool sound = depot_parse(text, &setup, &list);
        for (size_t i = 0; i < list.count; i++)
            check_name(&list, &list.files[i]);
        depot_spell(&setup, &list, &again);
        assert(round == 1 ||
               (sound && again.size == text.size && !memcmp(again.data, text.data, text.size)));
        text.data[place % text.size] ^= (char)flip;
    }
    copy_clear(&list);
    bytes_clear(&setup);
    bytes_clear(&text);
    bytes_clear(&again);
    return 0;
}
