/* What a job's process says to its coordinator: PMI requests, those for names and for spawning
 * included. */
#include "fuzz/fuzz.h"
#include "jobs/protocol/pmi_format.h"

/* Whatever is put in an answer is read from it unchanged. */
static void echo(const char *value)
{
    struct bytes line = { 0 }, words = { 0 };
    pmi_escape(value, &line);
    line.data[line.size - 1] = '\n';
    pmi_parse_answer(line.data, line.size, &words);
    assert(strcmp(words.data, value) == 0);
    bytes_clear(&line);
    bytes_clear(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    for (size_t length; (length = pmi_request_size((const char *)input.data, input.size)) > 0;) {
        assert(length <= input.size && input.data[length - 1] == '\n');
        struct input request = input_take(&input, length);
        struct bytes fields = { 0 };
        pmi_parse_line((const char *)request.data, request.size - 1, &fields);
        if (fields.size > 0 && strchr(fields.data, '\n') == NULL)
            echo(fields.data);
        for (size_t used = 1; used > 0 && request.size > 0;) {
            used = pmi_parse_program((const char *)request.data, request.size, &fields);
            assert(used <= request.size);
            input_take(&request, used);
        }
        assert(fields.size == 0 || fields.data[fields.size - 1] == '\0');
        pmi_program_is_sound(&fields);
        bytes_clear(&fields);
    }
    return 0;
}
