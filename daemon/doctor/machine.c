/* The checks that need no other node: MPICH, its fabrics, and names that resolve to loopback. */
#include <fcntl.h>
#include <glob.h>
#include <spawn.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/doctor/doctor.h"
#include "lib/base/object.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

/* Returns whether the program succeeded, with its line in `words` if it printed one. */
static bool run_probe(char *path, struct error *words)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    setenv("UCX_MEM_EVENTS", "no", true); /* as for an engine, which starts sooner for it */
    pid_t pid = 0;
    int failure = posix_spawn(&pid, path, &actions, NULL, (char *[]){ path, NULL }, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    /* The verdict is the last line: MPICH's libraries may print some of their own. */
    FILE *output = fdopen(ends[0], "r");
    while (output && fgets(words->text, sizeof words->text, output))
        words->text[strcspn(words->text, "\n")] = '\0';
    if (output)
        fclose(output);
    int status = 0;
    return failure == 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

void doctor_check_mpich(struct doctor *doctor)
{
    char path[PATH_MAX];
    paths_helper(path, "ringd-probe");
    struct error words = { "MPICH cannot be loaded, or its probe is missing" };
    bool passed = run_probe(path, &words);
    findings_add(doctor->findings, passed ? LEVEL_OK : LEVEL_PROBLEM, "mpich", "%s", words.text);
    if (!passed)
        findings_advise(doctor->findings,
                        "install ringd again with scripts/install, which finds or builds an MPICH "
                        "that works, or from the Debian package; for MPICH's own words, run %s",
                        path);
}

static bool has_rdma_device(void)
{
    glob_t devices;
    bool any = glob("/sys/class/infiniband/*", 0, NULL, &devices) == 0;
    globfree(&devices);
    return any;
}

void doctor_check_fabric(struct doctor *doctor)
{
    char path[PATH_MAX];
    paths_helper(path, "ringd-fabric");
    struct error provider = { "" };
    if (run_probe(path, &provider)) {
        findings_add(doctor->findings, LEVEL_OK, "fabric",
                     "jobs use TCP, but MPI can use the faster fabric %s here", provider.text);
        findings_advise(doctor->findings,
                        "if all of a job's nodes have it, give \"ringctl run\" the option "
                        "--env FI_PROVIDER=%s",
                        provider.text);
    } else if (has_rdma_device()) {
        findings_add(doctor->findings, LEVEL_OK, "fabric",
                     "jobs use TCP: this machine has an RDMA device, but MPI cannot use it");
        findings_advise(doctor->findings,
                        "see that its port is up, and install ringd with MPICH_PREFIX naming an "
                        "MPICH that has its driver");
    }
}

/* Whether HOST[:PORT] is a name, other than the one that means just that, for loopback. */
static bool names_loopback(const char *text, char host[ADDRESS_HOST_SIZE])
{
    struct address address;
    struct error error;
    unsigned port;
    return address_split(text, host, &port, &error) == 0 && strcasecmp(host, "localhost") != 0 &&
           address_parse(&address, text, false, &error) != 0 &&
           address_parse(&address, text, true, &error) == 0 && address_is_loopback(&address);
}

static void report_loopback(struct doctor *doctor, enum level level, const char *host,
                            const char *consequence)
{
    findings_add(doctor->findings, level, "host_name", "the name %s resolves to loopback, so %s",
                 host, consequence);
    findings_advise(doctor->findings,
                    "give %s its network address in /etc/hosts, or use that address in its place",
                    host);
}

void doctor_check_host_names(struct doctor *doctor)
{
    char host[ADDRESS_HOST_SIZE];
    char own[ADDRESS_HOST_SIZE] = "";
    gethostname(own, sizeof own - 1);
    if (names_loopback(doctor->config.listen, host))
        report_loopback(doctor, LEVEL_PROBLEM, host,
                        "no other machine can reach a ringd that listens there");
    else if (names_loopback(own, host))
        report_loopback(doctor, LEVEL_WARNING, host,
                        "it is no good for --listen, nor for programs that advertise it");

    size_t i;
    const json_t *peer;
    json_array_foreach (doctor->peers, i, peer) {
        if (names_loopback(text_at(peer, "address"), host) && strcasecmp(host, own) != 0)
            report_loopback(doctor, LEVEL_PROBLEM, host, "--join would dial this machine");
    }
}
