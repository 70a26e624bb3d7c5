/* Showing a report on collective I/O in the form that the options ask for. */
#include "ctl/io/output.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/model/domains.h"
#include "io/report/report.h"

int64_t io_bytes(const char *option, const char *text, int64_t min)
{
    static const char units[] = "KMGT";
    char *end;
    long long number = strtoll(text, &end, 10);
    const char *unit = *end == '\0' ? NULL : strchr(units, toupper((unsigned char)*end));
    int shift = unit == NULL ? 0 : 10 * (int)(unit - units + 1);
    if (unit != NULL)
        end += strcasecmp(end + 1, "iB") == 0 ? 3 : 1;
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || number > IO_OFFSET_MAX >> shift ||
        number << shift < min)
        exit(ctl_usage("%s is \"%s\"; give a number of bytes from %lld to 2^60, such as 4096 or 4M",
                       option, text, (long long)min));
    return number << shift;
}

void io_output_option(struct io_output *output, int option)
{
    if (option == 'j')
        output->json = true;
    else if (option == 'a')
        output->all = true;
    else if (option == 'o')
        output->offset = io_bytes("--offset", optarg, 0);
    else if (option == 'H')
        output->html = optarg;
}

static int write_page(const char *path, const json_t *report)
{
    FILE *page = fopen(path, "we");
    if (page == NULL)
        return ctl_fail("cannot create %s: %s; give --html another path", path, strerror(errno));
    report_write_html(page, report);
    bool failed = ferror(page);
    if (fclose(page) != 0 || failed)
        return ctl_fail("cannot write %s: %s; give --html another path", path, strerror(errno));
    return CTL_DONE;
}

int io_output_show(const struct io_output *output, json_t *report)
{
    if (report == NULL)
        return ctl_fail("out of memory for the report");
    int status = output->html == NULL ? CTL_DONE : write_page(output->html, report);
    if (status != CTL_DONE) {
        json_decref(report);
        return status;
    }
    if (output->json && output->offset >= 0) {
        json_object_set_new(report, "offset", json_integer(output->offset));
        json_object_set_new(report, "handlers", report_find_offset(report, output->offset));
    }
    if (output->json)
        ctl_print_json(report);
    else if (output->offset >= 0)
        report_write_offset(stdout, report, output->offset);
    else if (output->html == NULL)
        report_write_text(stdout, report, output->all);
    json_decref(report);
    return CTL_DONE;
}
