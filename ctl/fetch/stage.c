/* Bringing a node's files into a hidden directory. */
#include "ctl/fetch/stage.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/options.h"
#include "jobs/archive/archive.h"
#include "jobs/protocol/shipment.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/util.h"

static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
static volatile sig_atomic_t ending;

static void on_signal(int number)
{
    ending = number;
}

bool stage_open(struct stage *stage, const char *target)
{
    *stage = (struct stage){ file_join(target, ".ringd-fetch-XXXXXX"),
                             .made = access(target, F_OK) != 0 ? target : NULL };
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (signal(endings[i], SIG_IGN) != SIG_IGN)
            sigaction(endings[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
    }
    if (file_make_directory(target, ACCESSPERMS) == 0 && mkdtemp(stage->path) != NULL)
        return true;
    ctl_fail("cannot write in %s: %s; choose another directory", target, strerror(errno));
    free(stage->path);
    return false;
}

static enum unpack_outcome unpack(int tunnel, const char *kind, const char *path, const char *node)
{
    char program[PATH_MAX];
    paths_helper(program, "ringd-archive");
    const char *arguments[] = { program, "unpack", kind, path, node, NULL };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, tunnel, STDIN_FILENO);
    pid_t pid;
    int status, failure = posix_spawn(&pid, program, &actions, NULL, (char **)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure != 0) {
        ctl_fail("cannot run %s: %s; install ringd again", program, strerror(failure));
        return UNPACK_BROKEN;
    }
    while (waitpid(pid, &status, 0) < 0) {
        if (errno != EINTR)
            return UNPACK_BROKEN;
        kill(pid, SIGKILL);
    }
    if (WIFSIGNALED(status) && ending == 0)
        ctl_fail("cannot unpack the files of %s: %s", node, strsignal(WTERMSIG(status)));
    return WIFEXITED(status) ? (enum unpack_outcome)WEXITSTATUS(status) : UNPACK_BROKEN;
}

static int ask(struct ring_client *client, const struct ring_member *node,
               const struct bytes *request)
{
    int tunnel;
    if (ring_request_fds(client,
                         REQUEST(REQUEST_TUNNEL, .rank = node->rank, .key = SHIPMENT_SERVER,
                                 .job = (int64_t)fields_number(request, "job")),
                         CTL_REQUEST_TIMEOUT_MS, NULL, &tunnel, 1) != 0) {
        ctl_fail("cannot reach node %s: %s", node->name, ring_error_text());
        return -1;
    }
    struct bytes frame = { 0 };
    frames_append(&frame, FRAME(AGENT_PACK, .payload = *request));
    send(tunnel, frame.data, frame.size, MSG_NOSIGNAL); /* a failure shows in the reading */
    bytes_clear(&frame);
    return tunnel;
}

char *stage_fetch(struct stage *stage, struct ring_client *client, const struct ring_member *node,
                  const struct bytes *request)
{
    char name[16];
    snprintf(name, sizeof name, "%u", stage->trees++);
    char *path = file_join(stage->path, name);
    int tunnel = ending == 0 ? ask(client, node, request) : -1;
    enum unpack_outcome outcome = UNPACK_BROKEN;
    if (tunnel >= 0) {
        mkdir(path, ACCESSPERMS);
        outcome = unpack(tunnel, fields_get(request, "site") ? "site" : "sweep", path, node->name);
        close(tunnel);
    }
    stage->failed |= outcome != UNPACK_WHOLE;
    if (outcome != UNPACK_WHOLE && outcome != UNPACK_LACKING)
        file_remove_tree(path);
    if (rmdir(path) < 0 && errno == ENOTEMPTY)
        return path;
    free(path);
    return NULL;
}

void stage_close(struct stage *stage)
{
    file_remove_tree(stage->path);
    free(stage->path);
    if (stage->made != NULL)
        rmdir(stage->made);
    if (ending != 0) {
        signal(ending, SIG_DFL);
        raise(ending);
    }
}
