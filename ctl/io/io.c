/* ringctl io: the report of a traced job, or two side by side. */
#include <string.h>

#include "ctl/commands.h"
#include "ctl/io/fetch.h"
#include "ctl/io/output.h"
#include "ctl/io/plan.h"
#include "ctl/io/tune.h"
#include "io/report/comparison.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

static int compare(int argc, char **argv)
{
    static const struct option options[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
    bool json = false;
    while (ctl_option(argc, argv, "", options) != -1)
        json = true;
    if (argc - optind != 2)
        return ctl_usage("give two traced jobs, by number or name; see \"ringctl jobs\"");
    json_t *first = io_fetch_report(argv[optind]);
    json_t *second = first == NULL ? NULL : io_fetch_report(argv[optind + 1]);
    json_t *comparison = second == NULL ? NULL : must(comparison_of(first, second));
    int status = comparison == NULL ? CTL_FAILED : CTL_DONE;
    if (status == CTL_DONE && json)
        ctl_print_json(comparison);
    else if (status == CTL_DONE)
        comparison_write(stdout, comparison);
    json_decref(comparison);
    json_decref(second);
    json_decref(first);
    return status;
}

typedef int subcommand(int argc, char **argv);

static subcommand *find_subcommand(const char *word)
{
    static const struct {
        const char *name;
        subcommand *run;
    } table[] = { { "compare", compare }, { "plan", io_plan }, { "tune", io_tune } };
    for (size_t i = 0; word != NULL && i < COUNT_OF(table); i++) {
        if (strcmp(word, table[i].name) == 0)
            return table[i].run;
    }
    return NULL;
}

static int io_main(int argc, char **argv)
{
    subcommand *run = find_subcommand(argv[1]);
    if (run != NULL)
        return run(argc - 1, argv + 1);

    static const struct option options[] = { IO_OUTPUT_OPTIONS, { 0 } };
    struct io_output output = { .offset = -1 };
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;)
        io_output_option(&output, option);
    const char *wanted = optind < argc ? argv[optind] : NULL;
    if (find_subcommand(wanted) != NULL)
        return ctl_usage("\"%s\" goes before its options", wanted);
    if (argc - optind > 1)
        return ctl_usage("one job at a time: \"%s\" is a second", argv[optind + 1]);

    json_t *report = io_fetch_report(wanted);
    return report == NULL ? CTL_FAILED : io_output_show(&output, report);
}

const struct ctl_command ctl_io = {
    .name = "io",
    .summary = "Show who did a job's MPI-IO and how long it took, and find faster hints",
    .usage = "[JOB | compare JOB JOB | tune -- PROGRAM... | plan --range BYTES] [OPTION...]",
    .help = "Shows where the I/O time of a job that \"ringctl run --trace-io\" started went, by "
            "default\n"
            "the latest's, and which ranks touched which bytes, with advice. \"compare\" sets two "
            "jobs\n"
            "side by side. \"tune\" runs a program under several sets of hints, and keeps the "
            "fastest.\n"
            "\"plan\" works out one imagined call.\n\n"
            "  --offset N        only say who handled that byte\n"
            "  --html FILE       write a page with pictures instead\n"
            "  --all             cut no list short\n"
            "  --json            everything, as JSON\n\n"
            "For tuning, beside the options of \"ringctl run\":\n"
            "  --out FILE        where to write the best hints (default romio-hints)\n"
            "  --sets N          try up to so many sets (default 6)\n"
            "  --repeats N       runs with the best, and as many without (default 5)\n"
            "  --dry-run         only say how often the program would run\n\n"
            "For a plan:\n"
            "  --range BYTES     what the call covers: SIZE, FIRST+SIZE or FIRST-LAST\n"
            "  -n N              the number of ranks; by default one for each node or slot\n"
            "  --nodes SET       only these nodes of the ring\n"
            "  --hostfile FILE   these hosts instead, which need not exist\n"
            "  --hint KEY=VALUE  a hint given to MPI_File_open; may repeat\n"
            "  --piece BYTES     the ranks take turns in pieces of this size (default 1)\n"
            "  --stripe BYTES    the file system's stripe size, for advice\n"
            "  --read            a read, not a write\n\n"
            "Numbers of bytes may end in K, M, G or T, for powers of 1024.\n\n"
            "  ringctl run --trace-io -n 8 -- ./solver && ringctl io\n"
            "  ringctl io tune -n 8 --out /shared/hints -- ./solver --steps 10\n"
            "  ringctl io plan -n 16 --range 1G --hint 'cb_config_list=*:2'\n",
    .run = io_main,
};
