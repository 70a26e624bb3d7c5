/* ringexec: "ringctl run" with mpiexec's command line and habits. */
#include <locale.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/foreground.h"
#include "ctl/job/nodes.h"
#include "ctl/ringexec/flags.h"
#include "jobs/core/plan.h"
#include "jobs/protocol/hostfile_path.h"
#include "lib/base/text.h"

/* Rank 0 is on this node, so that what it reads and writes is where the caller is. */
static void list_ring(const struct ring_members *members, struct hostfile *out)
{
    size_t own = (size_t)(ring_members_find(members, members->rank) - members->members);
    *out = (struct hostfile){ must(strdup("the ring")), members->count,
                              must(calloc(members->count, sizeof *out->hosts)) };
    for (size_t i = 0; i < out->count; i++) {
        text_copy(out->hosts[i].name, sizeof out->hosts[i].name,
                  members->members[(own + i) % members->count].name);
        out->hosts[i].slots = 1;
    }
}

static int read_hosts(const struct command *command, const struct hosts *hosts,
                      const struct ring_members *members, struct hostfile *out, struct error *error)
{
    if (hosts->flag == NULL)
        list_ring(members, out);
    else if (hosts->file != NULL ? hostfile_read(hosts->file, out, error) < 0
                                 : hostfile_parse_list(hosts->flag, hosts->list, out, error) < 0)
        return -1;
    for (size_t i = 0; command->per_node != 0 && i < out->count; i++)
        out->hosts[i].slots = command->per_node;
    return 0;
}

/* Append a program's nodes to `all`. Those with no hosts of their own go on round the job's, where
 * `*dealt` have gone so far. */
static int place_program(struct command *command, struct program *program,
                         const struct ring_members *members, size_t *dealt, struct bytes *all,
                         struct error *error)
{
    bool has_own = program->hosts.flag != NULL;
    const struct hosts *hosts = has_own ? &program->hosts : &command->hosts;
    struct hostfile file;
    if (read_hosts(command, hosts, members, &file, error) < 0)
        return -1;
    bool fills = program->count == 0;
    for (size_t i = 0; fills && i < file.count; i++)
        program->count += file.hosts[i].slots;
    size_t skipped = has_own ? 0 : *dealt;
    *dealt += has_own ? 0 : program->count;
    /* The job's hosts, for its spawns, are those for all programs, or else an only one's own. */
    bool are_the_jobs =
        command->spec.hosts == NULL && (has_own ? command->hosts.flag == NULL && command->count == 1
                                                : hosts->flag != NULL || command->per_node != 0);
    struct placement own;
    int result =
        are_the_jobs
            ? nodes_fill(members, &command->spec, &file, skipped + program->count, &own, error)
            : placement_by_hostfile(members, &file, skipped + program->count, &own, error);
    if (result == 0)
        bytes_append(all, own.nodes + skipped, program->count * sizeof(const struct ring_member *));
    placement_clear(&own);
    hostfile_clear(&file);
    return result;
}

static int place_and_run(struct command *command, struct ring_client *client,
                         const struct ring_members *members)
{
    struct bytes all = { 0 };
    struct error error;
    int result = 0;
    size_t dealt = 0, count = 0;
    command->spec.programs = must(json_array());
    for (struct program *program = command->programs;
         result == 0 && program < command->programs + command->count; program++) {
        result = place_program(command, program, members, &dealt, &all, &error);
        json_array_append_new(command->spec.programs,
                              plan_program(program->count, &program->fields));
        count += program->count;
        if (result == 0 && count > PLACEMENT_PROCESSES_MAX)
            result = error_set(&error, "a job has at most %d processes", PLACEMENT_PROCESSES_MAX);
    }
    int status = result < 0 ? ctl_fail("%s", error.text)
                            : foreground_run(client, members, &command->spec,
                                             &(struct placement){ count, (void *)all.data });
    bytes_clear(&all);
    return status;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    setvbuf(stderr, NULL, _IOLBF, 0);
    ring_claim_control();
    ctl_set_program("ringexec");
    /* An MPICH program that was started by hand calls "mpiexec" so, once it needs a launcher. */
    if (argc > 1 && strcmp(argv[1], "-pmi_args") == 0) {
        execv(MPICH_PREFIX "/bin/mpiexec", argv);
        return ctl_fail("cannot run " MPICH_PREFIX "/bin/mpiexec; start the program with ringexec");
    }
    struct command command;
    flags_parse(argv, &command);
    struct ring_client *client;
    struct ring_members *members = job_connect(&client);
    int status = members != NULL ? place_and_run(&command, client, members) : CTL_FAILED;
    ring_members_destroy(members);
    ring_close(client);
    flags_clear(&command);
    return status;
}
