/* A file for --each-line, and the same bytes as if they were what a node has stored of one. */
#include "fuzz/fuzz.h"
#include "jobs/protocol/lines.h"
#include "lib/base/file.h"

static void compare(int fd, uint64_t count, char *text)
{
    uint64_t index = 0;
    for (char *rest = file_skip_bom(text), *line; (line = strsep(&rest, "\r\n")) != NULL;) {
        if (line[strspn(line, " \t")] == '\0')
            continue;
        char *stored = lines_get(fd, index++);
        assert(stored != NULL && strcmp(stored, line) == 0);
        free(stored);
    }
    assert(index == count && lines_get(fd, count) == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct input input = { data, size };
    struct file file = input_file(input);
    free(lines_get(file.fd, size % 3));

    FILE *in = fopen(file.path, "re");
    char *text = input_text(input);
    struct error error = { "" };
    uint64_t count;
    int fd = lines_pack(in, "F", &count, &error);
    assert(fd >= 0 || error.text[0] != '\0');
    if (fd >= 0) {
        compare(fd, count, text);
        close(fd);
    }
    free(text);
    fclose(in);
    close(file.fd);
    return 0;
}
