/* The variables of a job's process. */
#include "jobs/agent/environment.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/paths.h"
#include "lib/base/util.h"

/* The rest of the daemon's environment may hold secrets. */
static const char *const inherited_variables[] = {
    "RING_MPI_ADDRESS",
    "MPIR_CVAR_CH4_NETMOD",
    "UCX_MEM_EVENTS",
    "FI_PROVIDER",
    "FI_TCP_IFACE",
    "FI_TCP_PORT_LOW_RANGE",
    "FI_TCP_PORT_HIGH_RANGE",
    "PATH",
    "LD_LIBRARY_PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
};

static char own_directory[PATH_MAX];

void environment_prepare(void)
{
    if (readlink("/proc/self/exe", own_directory, sizeof own_directory - 1) > 0)
        dirname(own_directory);
}

/* Add a path to the end of a colon list. An empty item would stand for the current directory. */
static void append_to_variable(const char *name, const char *path, const char *rest)
{
    const char *before = getenv(name);
    bool is_empty = before == NULL || before[0] == '\0';
    struct bytes list = { 0 };
    fields_add(&list, "%s%s%s%s", is_empty ? "" : before, is_empty ? "" : ":", path, rest);
    setenv(name, list.data, 1);
    bytes_clear(&list);
}

/* MPI needs distinct host names for the nodes of one world; see jobs/preload/nodename.c. */
static bool needs_node_name(void)
{
    const char *node = getenv("RING_NODE"), *size = getenv("PMI_SIZE");
    const char *local_size = getenv("MPI_LOCALNRANKS");
    char host[HOST_NAME_MAX + 1];
    return node != NULL && size != NULL && local_size != NULL && strcmp(size, local_size) != 0 &&
           gethostname(host, sizeof host) == 0 && strcmp(host, node) != 0;
}

static void preload_stand_ins(const char *directory)
{
    if (strpbrk(directory, " :") != NULL)
        return;
    append_to_variable("LD_PRELOAD", directory, "/preload/libringd-endings.so");
    append_to_variable("LD_PRELOAD", directory, "/preload/libringd-yield.so");
    if (needs_node_name())
        append_to_variable("LD_PRELOAD", directory, "/preload/libringd-nodename.so");
    if (getenv("FI_TCP_PORT_LOW_RANGE") != NULL)
        append_to_variable("LD_PRELOAD", directory, "/preload/libringd-ports.so");
    if (getenv("RING_MPI_ADDRESS") != NULL)
        append_to_variable("LD_PRELOAD", directory, "/preload/libringd-ownaddress.so");
}

/* Beside the agent are libraries under the names that distributions give their MPICH. They lead to
 * the ring's, which has the same ABI and, unlike most of theirs, dynamic processes. */
static void use_the_rings_mpich(void)
{
    preload_stand_ins(own_directory);
    append_to_variable("LD_LIBRARY_PATH", own_directory, "/preload");
}

static void put_variables(const struct bytes *fields)
{
    for (const char *entry = NULL; (entry = fields_next(fields, "env", entry)) != NULL;)
        putenv((char *)entry);
}

static void forget_daemons_environment(void)
{
    static struct bytes kept;
    for (size_t i = 0; i < COUNT_OF(inherited_variables); i++) {
        if (getenv(inherited_variables[i]) != NULL)
            fields_add(&kept, "env=%s=%s", inherited_variables[i], getenv(inherited_variables[i]));
    }
    clearenv();
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
    put_variables(&kept);
}

/* Open MPI's settings for what the daemon has told libfabric. The job's own come first. */
static void keep_open_mpi_to_the_rings_network(void)
{
    const char *address = getenv("RING_MPI_ADDRESS"), *interface = getenv("FI_TCP_IFACE");
    const char *low = getenv("FI_TCP_PORT_LOW_RANGE"), *high = getenv("FI_TCP_PORT_HIGH_RANGE");
    char text[64];
    if (address != NULL && strchr(address, ':') == NULL)
        snprintf(text, sizeof text, "%s/31", address); /* it takes /32 for every address */
    else
        snprintf(text, sizeof text, "%s", interface != NULL ? interface : "lo");
    if (getenv("OMPI_MCA_btl_tcp_if_exclude") == NULL)
        setenv("OMPI_MCA_btl_tcp_if_include", text, 0);
    if (low == NULL || high == NULL)
        return;
    snprintf(text, sizeof text, "%ld", strtol(high, NULL, 10) - strtol(low, NULL, 10) + 1);
    setenv("OMPI_MCA_btl_tcp_port_min_v4", low, 0);
    setenv("OMPI_MCA_btl_tcp_port_min_v6", low, 0);
    setenv("OMPI_MCA_btl_tcp_port_range_v4", text, 0);
    setenv("OMPI_MCA_btl_tcp_port_range_v6", text, 0);
}

/* They do so only while the node is overbooked; see daemon/engine/compat/yield.c. */
static void let_ranks_yield(void)
{
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
    setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1", 0);
    setenv("MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "10", 0);
}

static void prepare_for_mpi(void)
{
    setenv("PMI_FD", "3", 1);
    /* MPICH 5 refuses to choose when it is offered PMIx too. */
    setenv("MPIR_CVAR_PMI_VERSION", "1", 0);
    /* By default libfabric stops reading from a peer after 64 messages that no receive has asked
     * for, and a collective behind them hangs. */
    setenv("FI_TCP_MAX_SAVED", "1000000", 0);
    use_the_rings_mpich();
    /* Open MPI 4 would run alone under a launcher that it does not know, and bind itself. */
    setenv("OMPI_MCA_schizo", "^orte", 0);
    setenv("OMPI_MCA_orte_bound_at_launch", "1", 0);
    /* Under its own launcher, output goes to a terminal, and so comes line by line. */
    setenv("OMPI_MCA_ess_base_stream_buffering", "1", 0);
    setenv("OMPI_MCA_ompi_stream_buffering", "1", 0);
    keep_open_mpi_to_the_rings_network();
    let_ranks_yield();
}

/* The tracer lies beside the agent. */
static int preload_io_tracer(struct error *error)
{
    char path[PATH_MAX];
    bool found = paths_helper(path, "libringd-iotrace.so");
    if (!found || strpbrk(path, " :") != NULL)
        return error_set(error, "cannot preload %.900s: %s", path,
                         found ? "install ringd in a path without spaces or colons"
                               : "it is missing; install ringd again on this node");
    /* First, so that it times a preloaded file system too; but a sanitizer's runtime has to be. */
    const char *others = getenv("LD_PRELOAD");
    struct bytes rest = { 0 };
    bool goes_first = others != NULL && others[0] != '\0' && strstr(others, "san.so") == NULL;
    fields_add(&rest, "%s%s", goes_first ? ":" : "", goes_first ? others : "");
    if (goes_first)
        unsetenv("LD_PRELOAD");
    append_to_variable("LD_PRELOAD", path, rest.data);
    bytes_clear(&rest);
    return 0;
}

int environment_set(const struct bytes *fields, struct error *error)
{
    forget_daemons_environment();
    put_variables(fields);
    char directory[PATH_MAX];
    if (getcwd(directory, sizeof directory) != NULL)
        setenv("PWD", directory, 1);
    if (fields_get(fields, "pmi") != NULL)
        prepare_for_mpi();
    return fields_get(fields, "trace_io") != NULL ? preload_io_tracer(error) : 0;
}
