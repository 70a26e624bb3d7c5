/* The options that run and submit share, beyond those of every job. */
#ifndef CTL_JOB_REQUEST_H
#define CTL_JOB_REQUEST_H

#include "ctl/job/options.h"

struct job_request {
    struct job_spec spec;
    size_t count; /* 0 unless given */
    const char *hostfile;
    bool binding_given;
};

/* Their own start at REQUEST_OPTION_END. */
enum {
    REQUEST_OPTION_HOSTFILE = JOB_OPTION_END,
    REQUEST_OPTION_ELASTIC,
    REQUEST_OPTION_TRACE_IO,
    REQUEST_OPTION_EXIT_TIMEOUT,
    REQUEST_OPTION_CORES,
    REQUEST_OPTION_GPUS,
    REQUEST_OPTION_LABEL,
    REQUEST_OPTION_BIND,
    REQUEST_OPTION_END,
};
/* clang-format off */
#define REQUEST_OPTIONS                                                       \
    JOB_OPTIONS,                                                              \
    { "detach", no_argument, NULL, JOB_OPTION_DETACH },                       \
    { "no-stdin", no_argument, NULL, JOB_OPTION_NO_STDIN },                   \
    { "np", required_argument, NULL, 'n' },                                   \
    { "hostfile", required_argument, NULL, REQUEST_OPTION_HOSTFILE },         \
    { "elastic", no_argument, NULL, REQUEST_OPTION_ELASTIC },                 \
    { "trace-io", no_argument, NULL, REQUEST_OPTION_TRACE_IO },               \
    { "exit-timeout", required_argument, NULL, REQUEST_OPTION_EXIT_TIMEOUT }, \
    { "cores", required_argument, NULL, REQUEST_OPTION_CORES },               \
    { "gpus", required_argument, NULL, REQUEST_OPTION_GPUS },                 \
    { "label", required_argument, NULL, REQUEST_OPTION_LABEL },               \
    { "bind", required_argument, NULL, REQUEST_OPTION_BIND }
/* clang-format on */
#define REQUEST_OPTIONS_HELP                                                                 \
    "  --hostfile FILE   place them by lines such as \"a:4\" or \"a slots=4 max_slots=8\"\n" \
    "  --cores N         give each process that many cores of its own\n"                     \
    "  --gpus N          and that many GPUs, in CUDA_VISIBLE_DEVICES\n"                      \
    "  --label NAME      only nodes that have this label; may repeat\n"                      \
    "  --bind KIND       bind each to a hwthread, core, l3cache, numa or socket, or none\n"  \
    "  --trace-io        record its collective MPI-IO, for \"ringctl io\"\n"                 \
    "  --elastic         add a process on each node that joins; see ringmpi(3)\n"            \
    "  --exit-timeout D  how long the other ranks get once one has failed; 10 s by default\n"

/* Apply the option that getopt has just given, and after the last, take the command. What is wrong
 * exits with CTL_USAGE. */
void job_request_option(struct job_request *request, int option, int argc, char **argv);
void job_request_finish(struct job_request *request, char **command);

/* Place its processes as its hostfile says, or else deal them round its nodes. Returns 0, or -1
 * with an error. */
int job_request_place(struct job_request *request, const struct ring_members *members,
                      struct placement *out, struct error *error);

#endif
