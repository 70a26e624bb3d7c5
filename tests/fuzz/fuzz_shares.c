/* A file to be scattered. The first byte says among how many. */
#include "ctl/scatter/shares.h"
#include "fuzz/fuzz.h"

static uint64_t count_lines(struct input input)
{
    uint64_t lines = 0;
    for (; input.size > 0; lines++)
        input_line(&input);
    return lines;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = { data, size };
    size_t count = 1 + input_byte(&input);
    struct file file = input_file(input);
    struct shares shares;
    struct error error;
    int result = shares_open(file.path, count, &shares, &error);
    assert(result == 0 && shares.lines == count_lines(input));

    off_t offset = 0;
    uint64_t line = 1;
    for (const struct share *share = shares.each; share < shares.each + count; share++) {
        assert(share->start == offset && share->first_line == line);
        assert(share->lines - shares.lines / count <= 1);
        assert(share->lines == count_lines(input_take(&input, (size_t)(share->end - offset))));
        offset = share->end;
        line += share->lines;
    }
    assert(input.size == 0 && line == shares.lines + 1);
    shares_close(&shares);
    close(file.fd);
    return 0;
}
