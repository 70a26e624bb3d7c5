/* ringd-pmix SITE NODE DIRECTORY: the PMIx server of one site, for Open MPI. See jobs/agent/pmix.h.
 * Its standard input is a socket to its agent. */
#include <err.h>
#include <signal.h>
#include <sodium.h>
#include <sys/prctl.h>

#include "jobs/core/record.h"
#include "jobs/pmix/exchange.h"
#include "jobs/pmix/names.h"
#include "jobs/pmix/spawn.h"
#include "jobs/pmix/worlds.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/alloc.h"
#include "lib/base/util.h"

/* The library itself waits for these three, which keeps them in order. */
static pmix_status_t tell(const void *object, const char *request, int number)
{
    const uint32_t *process = object;
    agent_agreed(agent_ask(*process, "%s=%d\n", request, number));
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_connected(const pmix_proc_t *client, void *object, pmix_op_cbfunc_t done,
                                  void *token)
{
    (void)done;
    (void)token;
    exchange_offer(client);
    return tell(object, "cmd=init pmix=yes pmi_version", 1);
}

static pmix_status_t on_finalized(const pmix_proc_t *client, void *object, pmix_op_cbfunc_t done,
                                  void *token)
{
    (void)client;
    (void)done;
    (void)token;
    return tell(object, "cmd=finalize rc", 0);
}

static pmix_status_t on_abort(const pmix_proc_t *client, void *object, int code, const char words[],
                              pmix_proc_t victims[], size_t count, pmix_op_cbfunc_t done,
                              void *token)
{
    (void)client;
    (void)words;
    (void)victims;
    (void)count;
    (void)done;
    (void)token;
    return tell(object, "cmd=abort exitcode", code);
}

struct receipt {
    pmix_op_cbfunc_t done;
    void *token;
};

static void *acknowledge(void *argument)
{
    struct receipt *receipt = argument;
    receipt->done(PMIX_SUCCESS, receipt->token);
    free(receipt);
    return NULL;
}

/* Open MPI 5 gives its complaints to the server. The library holds a lock that `done` takes. */
static void on_log(const pmix_proc_t *client, const pmix_info_t items[], size_t count,
                   const pmix_info_t info[], size_t info_count, pmix_op_cbfunc_t done, void *token)
{
    (void)info;
    (void)info_count;
    for (const pmix_info_t *item = items; item < items + count; item++) {
        if (item->value.type == PMIX_STRING && item->value.data.string != NULL)
            agent_complain(worlds_number(client), item->value.data.string);
    }
    struct receipt *receipt = must(malloc(sizeof *receipt));
    *receipt = (struct receipt){ done, token };
    agent_begin(acknowledge, receipt);
}

/* Open MPI 4 fails unless it may have files removed at its end, which the library sees to. */
static pmix_status_t on_job_control(const pmix_proc_t *client, const pmix_proc_t targets[],
                                    size_t count, const pmix_info_t info[], size_t info_count,
                                    pmix_info_cbfunc_t done, void *token)
{
    (void)client;
    (void)targets;
    (void)count;
    (void)info;
    (void)info_count;
    (void)done;
    (void)token;
    return PMIX_ERR_NOT_SUPPORTED;
}

static void *start_library(void *argument)
{
    char **argv = argument;
    static pmix_server_module_t module = {
        .client_connected = on_connected,
        .client_finalized = on_finalized,
        .abort = on_abort,
        .log = on_log,
        .job_control = on_job_control,
    };
    exchange_serve(&module);
    names_serve(&module);
    spawn_serve(&module);
    pmix_info_t info[5] = { 0 };
    PMIx_Info_load(&info[0], PMIX_SERVER_NSPACE, PMI_PMIX_SERVER, PMIX_STRING);
    PMIx_Info_load(&info[1], PMIX_SERVER_RANK, &(pmix_rank_t){ 0 }, PMIX_PROC_RANK);
    PMIx_Info_load(&info[2], PMIX_HOSTNAME, argv[2], PMIX_STRING);
    PMIx_Info_load(&info[3], PMIX_SERVER_TMPDIR, argv[3], PMIX_STRING);
    PMIx_Info_load(&info[4], PMIX_SYSTEM_TMPDIR, argv[3], PMIX_STRING);
    pmix_status_t status = PMIx_server_init(&module, info, COUNT_OF(info));
    if (status != PMIX_SUCCESS)
        errx(EXIT_FAILURE, "cannot start the PMIx library: %s", PMIx_Error_string(status));
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4 || isatty(STDIN_FILENO) || sodium_init() < 0)
        errx(2, "this is a part of ringd; see \"ringctl run --help\"");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("PMIX_MCA_gds", "hash", 1); /* the one store that clients of every release can read */
    setenv("PMIX_MCA_plog", "default", 1); /* which is on_log() */
    /* The machine's parts are none of its business. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    setenv("HWLOC_COMPONENTS", "no_os,stop", 1);
    worlds_open(record_job_of_site(argv[1]), argv[2], argv[3]);
    agent_begin(start_library, argv);
    agent_listen();
}
