/* What a job's process says to its coordinator: PMI requests, those for names and for spawning
 * included. */
#include "fuzz/fuzz.h"
#include "jobs/protocol/pmi_format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    for (size_t length; (length = pmi_request_size((const char *)input.data, input.size)) > 0;) {
        assert(length <= input.size && input.data[length - 1] == '\n');
        struct input request = input_take(&input, length);
        struct bytes fields = { 0 };
        pmi_parse_line((const char *)request.data, request.size - 1, &fields);
        for (size_t used = 1; used > 0 && request.size > 0;) {
            used = pmi_parse_program((const char *)request.data, request.size, &fields);
            assert(used <= request.size);
            input_take(&request, used);
        }
        assert(fields.size == 0 || fields.data[fields.size - 1] == '\0');
        bytes_clear(&fields);
    }
    return 0;
}
