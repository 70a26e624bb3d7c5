/* What exec, run and scatter do alike before there is a job. */
#ifndef CTL_JOB_OPTIONS_H
#define CTL_JOB_OPTIONS_H

#include "jobs/coordinator/spec.h"

/* Options that exec, run and scatter share, for their tables. Theirs start at JOB_OPTION_END. */
enum {
    JOB_OPTION_NODES = 0x1000,
    JOB_OPTION_NAME,
    JOB_OPTION_ENV,
    JOB_OPTION_COPY,
    JOB_OPTION_COPY_FILE,
    JOB_OPTION_END,
};
/* clang-format off */
#define JOB_OPTIONS                                                \
    { "nodes", required_argument, NULL, JOB_OPTION_NODES },        \
    { "name", required_argument, NULL, JOB_OPTION_NAME },          \
    { "env", required_argument, NULL, JOB_OPTION_ENV },            \
    { "copy", no_argument, NULL, JOB_OPTION_COPY },                \
    { "copy-file", required_argument, NULL, JOB_OPTION_COPY_FILE }
/* clang-format on */
#define JOB_OPTIONS_HELP                                                                   \
    "  --nodes SET       only these nodes: names, ranks and ranges, as in 0-2,gpu1\n"      \
    "  --name NAME       a name for \"ringctl jobs\" and \"ringctl kill\"\n"               \
    "  --env NAME[=TEXT] set a variable, to its value here if none is given; may repeat\n" \
    "  --copy            take the program from this machine to every node\n"               \
    "  --copy-file FILE  take an input file too; may repeat\n"

/* Apply one of those options. A bad value exits with CTL_USAGE. */
void job_spec_option(struct job_spec *spec, int option, const char *value);

/* Connect and fetch the members of a working ring. Returns NULL after reporting why not. */
struct ring_members *job_connect(struct ring_client **client);

#endif
