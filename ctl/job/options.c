/* What exec, run and scatter do alike before there is a job. */
#include "ctl/job/options.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/job/variables.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    NAME_BYTES_MAX = 63,
};

/* A name must not be mistaken for a job's number. */
static bool is_job_name(const char *name)
{
    return text_is_word(name, NAME_BYTES_MAX) && name[strspn(name, "0123456789")] != '\0';
}

void job_spec_option(struct job_spec *spec, int option, const char *value)
{
    switch (option) {
    case JOB_OPTION_NODES:
        spec->nodes = value;
        break;
    case JOB_OPTION_NAME:
        if (!is_job_name(value))
            exit(ctl_usage("--name is \"%s\"; use up to %d letters, digits and \"._-\", not all "
                           "of them digits",
                           value, NAME_BYTES_MAX));
        spec->name = value;
        fields_add(&spec->environment, "env=RING_JOB_NAME=%s", value);
        break;
    case JOB_OPTION_ENV:
        variables_add(&spec->environment, "--env", value);
        break;
    case JOB_OPTION_ENV_ALL:
        spec->whole_environment = true;
        break;
    case JOB_OPTION_NO_STDIN:
        spec->input = INPUT_NONE;
        break;
    case JOB_OPTION_COPY:
        spec->copy_program = true;
        break;
    case JOB_OPTION_COPY_FILE:
        fields_add(&spec->copy_files, "path=%s", value);
        break;
    case JOB_OPTION_NODE_GRACE:
        spec->limits.node_grace_ms = (uint64_t)ctl_timeout_ms("--node-grace", value);
        spec->limits.node_grace_given = true;
        break;
    case JOB_OPTION_TIME:
        spec->time_ms = (uint64_t)ctl_timeout_ms("--time", value);
        if (spec->time_ms == 0)
            exit(ctl_usage("--time is \"%s\"; give at least 0.001 s, or leave it out for no limit",
                           value));
        break;
    case JOB_OPTION_MEM:
        spec->memory_bytes = ctl_size("--mem", value, MIB);
        break;
    case JOB_OPTION_DETACH:
        spec->detach = true;
        break;
    default:
        abort();
    }
}

void job_spec_bind(struct job_spec *spec, const char *option, const char *value)
{
    static const char *const kinds[] = { "none", "hwthread", "core",   "l3cache",
                                         "numa", "socket",   "package" };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strcasecmp(value, kinds[i]) == 0) {
            spec->bind = i > 0 ? kinds[i] : NULL;
            spec->unbound = i == 0;
            return;
        }
    }
    exit(ctl_usage("%s is \"%s\"; use none, hwthread, core, l3cache, numa or socket", option,
                   value));
}

void job_spec_clear(struct job_spec *spec)
{
    json_decref(spec->programs);
    json_decref(spec->hosts);
    json_decref(spec->labels);
    json_decref(spec->avoided);
    bytes_clear(&spec->checkpoints);
    bytes_clear(&spec->environment);
    bytes_clear(&spec->copy_files);
}

struct ring_members *job_connect(struct ring_client **client)
{
    /* A closed standard stream must not become one of the job's sockets. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
    *client = ctl_connect();
    if (*client == NULL)
        return NULL;
    struct ring_members *members;
    if (ring_members_get(*client, CTL_REQUEST_TIMEOUT_MS, &members) < 0)
        ctl_fail("%s", ring_error_text());
    else if (!members->quorate)
        ctl_fail("this node is not in a working ring; see \"ringctl status\"");
    else
        return members;
    ring_members_destroy(members);
    ring_close(*client);
    *client = NULL;
    return NULL;
}
