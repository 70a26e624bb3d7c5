/* PMIx's spawn. */
#include "jobs/pmix/spawn.h"

#include "jobs/pmix/worlds.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/alloc.h"
#include "lib/base/escape.h"
#include "lib/base/util.h"

static const struct {
    const char *pmix;
    const char *mpi;
} info_keys[] = {
    { PMIX_HOST, "host" },         { PMIX_HOSTFILE, "hostfile" },
    { PMIX_ADD_HOST, "add-host" }, { PMIX_ADD_HOSTFILE, "add-hostfile" },
    { PMIX_WDIR, "wdir" },
};

struct call {
    pmix_proc_t caller;
    char *request;
    pmix_spawn_cbfunc_t done;
    void *token;
};

static void write_line(FILE *out, const char *stem, long number, const char *value)
{
    char *text = must(escape_text(value, strlen(value)));
    if (number < 0)
        fprintf(out, "%s=%s\n", stem, text);
    else
        fprintf(out, "%s%ld=%s\n", stem, number, text);
    free(text);
}

static const char *find_text(const pmix_info_t *info, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++) {
        if (PMIX_CHECK_KEY(&info[i], key) && info[i].value.type == PMIX_STRING)
            return info[i].value.data.string;
    }
    return NULL;
}

/* Open MPI passes on the caller's settings, but each agent has its own for the network and for
 * shared memory, and the caller's library has added some that are about the caller. */
static bool is_passed_on(const char *variable)
{
    return strncmp(variable, "OMPI_MCA_", strlen("OMPI_MCA_")) != 0;
}

/* The caller's own directory may not be on other nodes, where the job then has its own. */
static bool is_default(const char *key, const char *value, const char *own_directory)
{
    return strcmp(key, PMIX_WDIR) == 0 && own_directory != NULL &&
           strcmp(value, own_directory) == 0;
}

static void write_program(FILE *out, const pmix_app_t *program, const pmix_info_t *info,
                          size_t count)
{
    fprintf(out, "nprocs=%d\n", program->maxprocs);
    if (program->cmd != NULL)
        write_line(out, "execname", -1, program->cmd);
    for (long i = 1; program->argv != NULL && program->argv[0] && program->argv[i]; i++)
        write_line(out, "arg", i, program->argv[i]);
    long written = 0;
    for (char **variable = program->env; variable != NULL && *variable != NULL; variable++) {
        if (is_passed_on(*variable))
            write_line(out, "env", written++, *variable);
    }
    char *own_directory = get_current_dir_name();
    written = 0;
    for (size_t i = 0; i < COUNT_OF(info_keys); i++) {
        const char *value = find_text(program->info, program->ninfo, info_keys[i].pmix);
        if (value == NULL)
            value = find_text(info, count, info_keys[i].pmix);
        if (value == NULL && strcmp(info_keys[i].pmix, PMIX_WDIR) == 0)
            value = program->cwd;
        if (value == NULL || is_default(info_keys[i].pmix, value, own_directory))
            continue;
        write_line(out, "info_key_", written, info_keys[i].mpi);
        write_line(out, "info_val_", written++, value);
    }
    free(own_directory);
}

static void *spawn(void *argument)
{
    struct call *call = argument;
    struct bytes answer = agent_ask(worlds_number(&call->caller), "%s", call->request);
    pmix_nspace_t name = "";
    snprintf(name, sizeof name, "%.*s@%" PRIu64, (int)strcspn(call->caller.nspace, "@"),
             call->caller.nspace, fields_number(&answer, "world"));
    bool started = agent_agreed(answer) && worlds_find(name) != NULL;
    call->done(started ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH, name, call->token);
    free(call->request);
    free(call);
    return NULL;
}

static pmix_status_t on_spawn(const pmix_proc_t *caller, const pmix_info_t info[],
                              size_t info_count, const pmix_app_t programs[], size_t count,
                              pmix_spawn_cbfunc_t done, void *token)
{
    if (count == 0)
        return PMIX_ERR_BAD_PARAM;
    struct call *call = must(malloc(sizeof *call));
    *call = (struct call){ *caller, .done = done, .token = token };
    size_t size;
    FILE *out = must(open_memstream(&call->request, &size));
    for (size_t i = 0; i < count; i++) {
        fprintf(out, PMI_ESCAPED_SPAWN "totspawns=%zu\nspawnssofar=%zu\n", count, i + 1);
        write_program(out, &programs[i], info, info_count);
        fputs("endcmd\n", out);
    }
    fclose(out);
    agent_begin(spawn, call);
    return PMIX_SUCCESS;
}

void spawn_serve(pmix_server_module_t *module)
{
    module->spawn = on_spawn;
}
