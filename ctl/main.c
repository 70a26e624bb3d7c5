/* ringctl: finds the command, and runs it. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "ctl/commands.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

static const struct ctl_command *const commands[] = {
    &ctl_status,  &ctl_wait,    &ctl_send,   &ctl_recv,  &ctl_kv,      &ctl_lock,
    &ctl_barrier, &ctl_invite,  &ctl_leave,  &ctl_evict, &ctl_rekey,   &ctl_exec,
    &ctl_run,     &ctl_scatter, &ctl_submit, &ctl_tasks, &ctl_retry,   &ctl_nodes,
    &ctl_drain,   &ctl_resume,  &ctl_cp,     &ctl_fetch, &ctl_jobs,    &ctl_logs,
    &ctl_attach,  &ctl_detach,  &ctl_ps,     &ctl_kill,  &ctl_grow,    &ctl_shrink,
    &ctl_names,   &ctl_io,      &ctl_bench,  &ctl_top,   &ctl_metrics, &ctl_doctor,
};

static void list_commands(void)
{
    puts("Usage: ringctl [--socket PATH] COMMAND [OPTION]...\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-9s %s\n", commands[i]->name, commands[i]->summary);
    puts("\n\"ringctl COMMAND --help\" gives a command's options and examples. See also "
         "ringctl(1).");
}

static const struct ctl_command *find_command(const char *name)
{
    const struct ctl_command *nearest = commands[0];
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_distance(name, commands[i]->name) < text_distance(name, nearest->name))
            nearest = commands[i];
    }
    if (strcmp(name, nearest->name) == 0)
        return nearest;
    if (text_distance(name, nearest->name) <= MAX(strlen(name) / 2, (size_t)2))
        exit(ctl_usage("unknown command \"%s\"; did you mean \"%s\"?", name, nearest->name));
    exit(ctl_usage("unknown command \"%s\"", name));
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    setvbuf(stderr, NULL, _IOLBF, 0);
    ring_claim_control();
    ctl_set_overview(list_commands);
    static const struct option options[] = { { "version", no_argument, NULL, 'V' }, { 0 } };
    if (ctl_option(argc, argv, "+", options) == 'V') {
        puts("ringctl " RINGD_VERSION);
        return CTL_DONE;
    }
    if (optind == argc)
        return ctl_usage("no command given");
    if (strcmp(argv[optind], "help") == 0) {
        ctl_set_command(optind + 1 < argc ? find_command(argv[optind + 1]) : NULL);
        ctl_print_help();
        return CTL_DONE;
    }

    const struct ctl_command *command = find_command(argv[optind]);
    ctl_set_command(command);
    int first = optind;
    optind = 0;
    int status = command->run(argc - first, argv + first);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CTL_DONE)
        return ctl_fail("cannot write to standard output");
    return status;
}
