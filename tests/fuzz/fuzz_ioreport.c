/* A traced file's record, as it comes from the registry, through every form of report. */
#include "fuzz/fuzz.h"
#include "io/report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *record = input_json((struct input){ data, size });
    if (!record)
        return 0;
    json_t *records = json_pack("{s:o}", "io/file/1/0", record);
    json_t *report = report_assemble(1, NULL, records, 0);
    char *shown = NULL;
    size_t shown_size = 0;
    FILE *out = open_memstream(&shown, &shown_size);
    report_write_text(out, report, size % 2 == 0);
    report_write_offset(out, report, 1000);
    fflush(out);
    assert(!memchr(shown, '\033', shown_size));

    size_t page = shown_size;
    report_write_html(out, report);
    fclose(out);
    assert(!strstr(shown + page, "<script"));
    free(shown);
    json_decref(report);
    json_decref(records);
    return 0;
}
