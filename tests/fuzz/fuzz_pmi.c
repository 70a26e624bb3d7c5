/* What an engine says to the supervisor's PMI server. Each answer is exactly one line. */
#include "daemon/engine/pmi.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pmi pmi;
    pmi_open(&pmi, "kvs");
    for (struct input input = { data, size }; input.size > 0;) {
        char *line = input_text(input_line(&input));
        char answer[PMI_LINE_MAX];
        if (pmi_answer(&pmi, line, answer))
            assert(strchr(answer, '\n') == answer + strlen(answer) - 1);
        free(line);
    }
    pmi_close(&pmi);
    return 0;
}
