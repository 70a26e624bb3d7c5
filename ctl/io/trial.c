/* One traced run of a program with some hints. */
#include "ctl/io/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sodium.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/ctl.h"
#include "ctl/io/fetch.h"
#include "io/model/trial.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/util.h"

enum {
    OWN_HINTS_MAX = IO_HINTS_FILE_MAX - 1024, /* which leaves room for any set */
};

void trial_add_option(struct trial *trial, char *word)
{
    trial->options = must(reallocarray(trial->options, trial->option_count + 1, sizeof word));
    trial->options[trial->option_count++] = word;
}

int trial_read_hints(struct trial *trial, const struct job_spec *spec)
{
    static const char variable[] = "ROMIO_HINTS=";
    const char *path = spec->whole_environment ? getenv("ROMIO_HINTS") : NULL;
    for (const char *set = NULL; (set = fields_next(&spec->environment, "env", set)) != NULL;) {
        if (strncmp(set, variable, strlen(variable)) == 0)
            path = set + strlen(variable);
    }
    size_t size;
    const char *read = path != NULL ? path : "/etc/romio-hints";
    trial->own_hints = file_read(read, OWN_HINTS_MAX, &size, NULL);
    if (trial->own_hints == NULL && (path != NULL || errno != ENOENT))
        return ctl_fail("cannot read the job's hints from %s: %s; tuning adds to them, so it needs "
                        "them here, in at most %d bytes",
                        read, strerror(errno), OWN_HINTS_MAX);
    return CTL_DONE;
}

/* ROMIO takes a key's first line. */
char *trial_hints_text(const struct trial *trial, json_t *hints)
{
    char *text;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    const char *key;
    json_t *value;
    json_object_foreach (hints, key, value)
        fprintf(out, "%s %s\n", key, json_string_value(value));
    fputs(trial->own_hints != NULL ? trial->own_hints : "", out);
    fclose(out);
    return must(text);
}

/* Be "ringctl run", in a child: that takes over the process's signals and streams. */
static _Noreturn void become_run(const struct trial *trial, char *name, json_t *hints)
{
    struct trial run = { 0 };
    char *setting;
    if (asprintf(&setting, "--env=" IO_TRIAL_VARIABLE "=%s", trial_hints_text(trial, hints)) < 0)
        _exit(ctl_fail("out of memory"));
    char *const own[] = {
        (char[]){ "--trace-io" }, (char[]){ "--no-stdin" }, (char[]){ "--name" }, name, setting,
        (char[]){ "--" }
    };
    trial_add_option(&run, (char[]){ "run" });
    for (size_t i = 0; i < trial->option_count; i++)
        trial_add_option(&run, trial->options[i]);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        trial_add_option(&run, own[i]);
    for (char **word = trial->program; *word != NULL; word++)
        trial_add_option(&run, *word);
    trial_add_option(&run, NULL);

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    optind = 0;
    _exit(ctl_run.run((int)run.option_count - 1, run.options));
}

json_t *trial_run(const struct trial *trial, json_t *hints)
{
    char name[32];
    snprintf(name, sizeof name, "tune-%08x", randombytes_random());
    fflush(NULL);
    pid_t child = fork();
    if (child == 0)
        become_run(trial, name, hints);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        exit(ctl_fail("cannot start a run: %s", strerror(errno)));
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (code == 128 + SIGINT || code == 128 + SIGTERM)
        exit(ctl_fail("a run was told to stop, and so the tuning stops"));
    return code == 0 ? io_fetch_report(name) : NULL;
}

void trial_clear(struct trial *trial)
{
    free(trial->options);
    free(trial->own_hints);
}
