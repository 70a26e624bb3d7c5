/* The options that run and submit share, beyond those of every job. */
#ifndef CTL_JOB_RUN_OPTIONS_H
#define CTL_JOB_RUN_OPTIONS_H

#include "ctl/job/options.h"

struct run_options {
    struct job_spec spec;
    size_t count; /* 0 unless given */
    const char *hostfile;
    bool binding_given;
};

/* Their own start at RUN_OPTION_END. */
enum {
    RUN_OPTION_HOSTFILE = JOB_OPTION_END,
    RUN_OPTION_ELASTIC,
    RUN_OPTION_TRACE_IO,
    RUN_OPTION_EXIT_TIMEOUT,
    RUN_OPTION_CORES,
    RUN_OPTION_GPUS,
    RUN_OPTION_LABEL,
    RUN_OPTION_BIND,
    RUN_OPTION_RESTART,
    RUN_OPTION_CHECKPOINT,
    RUN_OPTION_END,
};
/* clang-format off */
#define RUN_OPTIONS                                                       \
    JOB_OPTIONS,                                                              \
    { "detach", no_argument, NULL, JOB_OPTION_DETACH },                       \
    { "no-stdin", no_argument, NULL, JOB_OPTION_NO_STDIN },                   \
    { "np", required_argument, NULL, 'n' },                                   \
    { "hostfile", required_argument, NULL, RUN_OPTION_HOSTFILE },         \
    { "elastic", no_argument, NULL, RUN_OPTION_ELASTIC },                 \
    { "trace-io", no_argument, NULL, RUN_OPTION_TRACE_IO },               \
    { "exit-timeout", required_argument, NULL, RUN_OPTION_EXIT_TIMEOUT }, \
    { "cores", required_argument, NULL, RUN_OPTION_CORES },               \
    { "gpus", required_argument, NULL, RUN_OPTION_GPUS },                 \
    { "label", required_argument, NULL, RUN_OPTION_LABEL },               \
    { "restart", required_argument, NULL, RUN_OPTION_RESTART },           \
    { "checkpoint", required_argument, NULL, RUN_OPTION_CHECKPOINT },     \
    { "bind", required_argument, NULL, RUN_OPTION_BIND }
/* clang-format on */
#define RUN_OPTIONS_HELP                                                                           \
    "  --hostfile FILE   place them by lines such as \"a:4\" or \"a slots=4 max_slots=8\"\n"       \
    "  --cores N         give each process that many cores of its own\n"                           \
    "  --gpus N          and that many GPUs, in CUDA_VISIBLE_DEVICES\n"                            \
    "  --label NAME      only nodes that have this label; may repeat\n"                            \
    "  --bind KIND       bind each to a hwthread, core, l3cache, numa or socket, or none\n"        \
    "  --restart N       start again up to N times after a crash or a lost node; the grace is 10 " \
    "s\n"                                                                                          \
    "  --checkpoint GLOB keep such files on two nodes, and put them in place for that; may "       \
    "repeat\n"                                                                                     \
    "  --trace-io        record and time its MPI-IO, for \"ringctl io\"\n"                         \
    "  --exit-timeout D  how long the other ranks get once one has failed; 10 s by default\n"

/* Apply the option that getopt has just given, and after the last, take the command. What is wrong
 * exits with CTL_USAGE. */
void run_options_take(struct run_options *options, int option, int argc, char **argv);
void run_options_finish(struct run_options *options, char **command);

/* Place its processes as its hostfile says, or else deal them round its nodes. Returns 0, or -1
 * with an error. */
int run_options_place(struct run_options *options, const struct ring_members *members,
                      struct placement *out, struct error *error);

#endif
