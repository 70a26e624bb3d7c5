/* Showing a report on I/O in the form that the options ask for. */
#ifndef CTL_IO_OUTPUT_H
#define CTL_IO_OUTPUT_H

#include "ctl/ctl.h"
#include "lib/base/error.h"

/* How a report is to be shown. */
struct io_output {
    bool json;
    bool all;
    int64_t offset;   /* the byte asked about, or -1 */
    const char *html; /* the page to write, or NULL */
};

/* The rows for those in a table of options. */
// clang-format off
#define IO_OUTPUT_OPTIONS                       \
    { "json", no_argument, NULL, 'j' },         \
    { "all", no_argument, NULL, 'a' },          \
    { "offset", required_argument, NULL, 'o' }, \
    { "html", required_argument, NULL, 'H' }
// clang-format on

/* Take in one of those options. A bad value exits with CTL_USAGE. */
void io_output_option(struct io_output *output, int option);

/* Show a report, whose reference is taken. Returns the exit status. */
int io_output_show(const struct io_output *output, json_t *report);

/* A number of bytes, with K, M, G or T for powers of 1024. A bad one exits with CTL_USAGE. */
int64_t io_bytes(const char *option, const char *text, int64_t min);

#endif
