/* Real daemons on loopback, for end-to-end tests. */
#include "support/cluster.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "lib/base/address.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/request.h"

enum {
    ARGUMENTS_MAX = 64,
    TEST_TIMEOUT_S = 120,
};

struct belonging {
    struct belonging *next;
    void (*release)(void *thing);
    void *thing;
};

static char directory[32];
static struct daemon daemons[CLUSTER_MAX];
static struct belonging *belongings;

static void *keep(void *thing, void (*release)(void *))
{
    struct belonging *belonging = malloc(sizeof *belonging);
    ck_assert_ptr_nonnull(belonging);
    *belonging = (struct belonging){ belongings, release, thing };
    belongings = belonging;
    return thing;
}

const char *test_path(const char *name)
{
    char *path = NULL;
    ck_assert_int_gt(asprintf(&path, "%s/%s", directory, name), 0);
    return keep(path, free);
}

const char *test_file(const char *name, const void *bytes, size_t size)
{
    const char *path = test_path(name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_eq(write(fd, bytes, size), (ssize_t)size);
    close(fd);
    return path;
}

static char *read_whole(const char *path, size_t *size)
{
    char *bytes = NULL;
    FILE *copy = open_memstream(&bytes, size);
    FILE *file = fopen(path, "re");
    char block[4096];
    for (size_t count; file && (count = fread(block, 1, sizeof block, file)) > 0;)
        fwrite(block, 1, count, copy);
    if (file)
        fclose(file);
    fclose(copy);
    return bytes;
}

const char *test_read(const char *path, size_t *size)
{
    size_t unwanted;
    return keep(read_whole(path, size ? size : &unwanted), free);
}

int test_dial(const char *place)
{
    struct sockaddr_un local = { .sun_family = AF_UNIX };
    struct address remote;
    struct error error;
    bool is_path = place[0] == '/';
    ck_assert(is_path ? text_copy(local.sun_path, sizeof local.sun_path, place)
                      : address_parse(&remote, place, false, &error) == 0 &&
                            address_is_loopback(&remote));
    const struct sockaddr *address = is_path ? (struct sockaddr *)&local : &remote.any;
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_msg(connect(fd, address, is_path ? sizeof local : address_size(&remote)) == 0,
                  "cannot connect to %s: %s", place, strerror(errno));
    return fd;
}

void cluster_configure(const char *text)
{
    test_file("ringd.conf", text, strlen(text));
}

void cluster_be_patient(void)
{
    cluster_configure(PATIENT);
}

struct daemon *cluster_node(unsigned index)
{
    ck_assert_uint_lt(index, CLUSTER_MAX);
    return &daemons[index];
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

/* Check runs this part in the parent of the tests, so it happens after a failure too. */
static void make_root(void)
{
    char root[] = "/tmp/ringd-test-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    text_copy(directory, sizeof directory, root);
}

/* A test that passes removes its own directory, so the logs that remain are of failures. */
static int show_and_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    size_t size;
    if (strlen(path) > 4 && strcmp(path + strlen(path) - 4, ".log") == 0) {
        char *log = read_whole(path, &size);
        fprintf(stderr, "--- %s\n%s", path, log);
        free(log);
    }
    return remove_entry(path, status, type, walk);
}

static void remove_root(void)
{
    nftw(directory, show_and_remove, 16, FTW_DEPTH | FTW_PHYS);
}

static void set_up(void)
{
    unsigned pid = (unsigned)getpid();
    text_append(directory, sizeof directory, "/%u", pid);
    ck_assert_int_eq(mkdir(directory, 0700), 0);
    cluster_configure("");
    unsetenv("RING_SOCKET");
    unsetenv("RING_TOKEN");
    for (unsigned i = 0; i < CLUSTER_MAX; i++) {
        struct daemon *daemon = &daemons[i];
        *daemon = (struct daemon){ .name = { (char)('a' + i) } };
        text_append(daemon->address, sizeof daemon->address, "127.%u.%u.%u:%u", 1 + (pid >> 16),
                    (pid >> 8) & 255, pid & 255, 7470 + i);
        text_append(daemon->state_dir, TEST_PATH_SIZE, "%s/%s", directory, daemon->name);
        text_append(daemon->key_file, TEST_PATH_SIZE, "%s/ring.key", directory);
        text_append(daemon->socket, TEST_PATH_SIZE, "%s/%s.sock", directory, daemon->name);
        text_append(daemon->config, TEST_PATH_SIZE, "%s/ringd.conf", directory);
        text_append(daemon->log, TEST_PATH_SIZE, "%s/%s.log", directory, daemon->name);
    }
}

/* Daemons end in order, so that a sanitizer sees their exit, and so do all their clients. */
static void tear_down(void)
{
    while (belongings) {
        struct belonging *next = belongings->next;
        belongings->release(belongings->thing);
        free(belongings);
        belongings = next;
    }
    for (unsigned i = 0; i < CLUSTER_MAX; i++) {
        if (daemons[i].pid != 0)
            ck_assert_int_eq(daemon_end(&daemons[i], SIGTERM), 0);
        ck_assert(!daemon_said(&daemons[i], "Sanitizer") &&
                  !daemon_said(&daemons[i], "runtime error"));
    }
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

TCase *cluster_case(Suite *suite, const char *name)
{
    TCase *cases = tcase_create(name);
    tcase_add_unchecked_fixture(cases, make_root, remove_root);
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_set_timeout(cases, TEST_TIMEOUT_S);
    suite_add_tcase(suite, cases);
    return cases;
}

static void redirect(int target, const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0 || dup2(fd, target) < 0)
        _exit(126);
}

static pid_t spawn(const char *const *argv, const char *in, const char *out, const char *err)
{
    pid_t pid = fork();
    ck_assert_int_ge(pid, 0);
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    redirect(STDIN_FILENO, in, O_RDONLY);
    redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND);
    redirect(STDERR_FILENO, err, O_WRONLY | O_CREAT | O_APPEND);
    execvp(argv[0], (char *const *)argv);
    _exit(127);
}

static int reap(pid_t pid)
{
    int status = 0;
    AWAIT(waitpid(pid, &status, WNOHANG) == pid);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void append_arguments(const char *argv[ARGUMENTS_MAX], const char *const *more)
{
    size_t count = 0;
    while (argv[count])
        count++;
    for (; more && *more; more++) {
        ck_assert_uint_lt(count, ARGUMENTS_MAX - 1);
        argv[count++] = *more;
    }
}

void daemon_start(struct daemon *daemon, const struct daemon *via, const char *const *extra)
{
    const char *argv[ARGUMENTS_MAX] = { daemon->program ? daemon->program : RINGD };
    append_arguments(argv, ARGS("--name", daemon->name, "--listen", daemon->address, "--state-dir",
                                daemon->state_dir, "--key-file", daemon->key_file, "--socket",
                                daemon->socket, "--config", daemon->config));
    if (via)
        append_arguments(argv, ARGS("--join", via->address));
    append_arguments(argv, extra);
    ck_assert_int_eq(daemon->pid, 0);
    daemon->pid = spawn(argv, "/dev/null", daemon->log, daemon->log);
}

int daemon_end(struct daemon *daemon, int signal)
{
    pid_t pid = daemon->pid;
    ck_assert_int_gt(pid, 0);
    kill(pid, signal);
    daemon->pid = 0;
    return reap(pid);
}

void daemon_await_members(const struct daemon *daemon, unsigned count)
{
    char number[16];
    snprintf(number, sizeof number, "%u", count);
    struct command wait = ctl(daemon, NULL, ARGS("wait", "--members", number, "--timeout", "25"));
    ck_assert_msg(wait.status == 0, "%s", wait.err);
}

void cluster_start(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        daemon_start(cluster_node(i), i > 0 ? cluster_node(i - 1) : NULL, NULL);
        daemon_await_members(cluster_node(i), i + 1);
    }
    for (unsigned i = 0; i + 1 < count; i++)
        daemon_await_members(cluster_node(i), count);
}

static void release_json(void *json)
{
    json_decref(json);
}

static void release_client(void *client)
{
    ring_close(client);
}

static struct ring_client *connect_when_up(const struct daemon *daemon)
{
    struct ring_client *client;
    AWAIT(ring_connect(daemon->socket, &client) == 0);
    return client;
}

struct ring_client *daemon_connect(const struct daemon *daemon)
{
    return keep(connect_when_up(daemon), release_client);
}

json_t *daemon_status(const struct daemon *daemon)
{
    struct ring_client *client = connect_when_up(daemon);
    json_t *status = NULL;
    int result = ring_request(client, REQUEST(REQUEST_STATUS), DEADLINE_MS, &status);
    ring_close(client);
    ck_assert_msg(result == 0, "%s", ring_error_text());
    return keep(status, release_json);
}

long long daemon_number(const struct daemon *daemon, const char *field)
{
    const json_t *value = json_object_get(daemon_status(daemon), field);
    return json_is_boolean(value) ? json_is_true(value) : json_integer_value(value);
}

bool daemon_said(const struct daemon *daemon, const char *text)
{
    size_t size;
    char *log = read_whole(daemon->log, &size);
    bool said = strstr(log, text) != NULL;
    free(log);
    return said;
}

const char *daemon_text(const struct daemon *daemon, const char *field)
{
    const char *text = json_string_value(json_object_get(daemon_status(daemon), field));
    return text ? text : "";
}

const char *daemon_warning(const struct daemon *daemon, const char *kind)
{
    const json_t *warnings = json_object_get(daemon_status(daemon), "warnings"), *warning;
    size_t i;
    json_array_foreach (warnings, i, warning) {
        if (strcmp(json_string_value(json_object_get(warning, "kind")), kind) == 0)
            return json_string_value(json_object_get(warning, "text"));
    }
    return "";
}

const char *daemon_nodes(const struct daemon *daemon, const char *field)
{
    const json_t *nodes = json_object_get(daemon_status(daemon), field);
    char list[CLUSTER_MAX * 24] = "";
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        text_append(list, sizeof list, "%s%lld=%s", i > 0 ? " " : "",
                    json_integer_value(json_object_get(node, "rank")),
                    json_string_value(json_object_get(node, "name")));
    }
    return keep(strdup(list), free);
}

void daemon_await_ring(const struct daemon *daemon, const char *members)
{
    struct ring_client *client = connect_when_up(daemon);
    AWAIT(strcmp(daemon_nodes(daemon, "members"), members) == 0 &&
          strcmp(daemon_text(daemon, "state"), "working") == 0 &&
          ring_send(client, RING_ALL, "probe", "", 0, DEADLINE_MS) == 0);
    ring_close(client);
}

void daemon_await_failure(struct daemon *daemon, const char *const *texts)
{
    ck_assert_int_eq(daemon_end(daemon, 0), 1);
    const char *log = test_read(daemon->log, NULL);
    for (; *texts; texts++)
        ck_assert_contains(log, *texts);
    /* A sanitizer's exit status is 1 too. */
    ck_assert(!strstr(log, "Sanitizer") && !strstr(log, "runtime error"));
    ck_assert_int_eq(truncate(daemon->log, 0), 0);
}

const char *daemon_invite(const struct daemon *daemon)
{
    json_t *invite = json_loads(ctl(daemon, NULL, ARGS("invite", "--json")).out, 0, NULL);
    const char *token = json_string_value(json_object_get(keep(invite, release_json), "token"));
    ck_assert_ptr_nonnull(token);
    return token;
}

void daemon_separate_key(struct daemon *daemon)
{
    text_append(daemon->key_file, TEST_PATH_SIZE, ".%s", daemon->name);
}

void daemon_wipe(const struct daemon *daemon)
{
    ck_assert_int_eq(nftw(daemon->state_dir, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

static const char *numbered(const char *kind, unsigned number)
{
    static char name[32];
    snprintf(name, sizeof name, "%s.%u", kind, number);
    return name;
}

struct command command_start(const char *const *argv, const char *input)
{
    static unsigned count;
    count++;
    struct command command = { .out_path = test_path(numbered("out", count)) };
    command.err_path = test_path(numbered("err", count));
    const char *in = input ? test_file(numbered("in", count), input, strlen(input)) : "/dev/null";
    command.pid = spawn(argv, in, command.out_path, command.err_path);
    return command;
}

struct command command_finish(struct command command)
{
    command.status = reap(command.pid);
    command.out = test_read(command.out_path, &command.out_size);
    command.err = test_read(command.err_path, NULL);
    return command;
}

struct command ctl_start(const struct daemon *daemon, const char *input, const char *const *args)
{
    const char *argv[ARGUMENTS_MAX] = { RINGCTL };
    append_arguments(argv, ARGS("--socket", daemon->socket));
    append_arguments(argv, args);
    return command_start(argv, input);
}

struct command ctl(const struct daemon *daemon, const char *input, const char *const *args)
{
    return command_finish(ctl_start(daemon, input, args));
}

const char *ctl_output(const struct daemon *daemon, const char *const *args)
{
    struct command run = ctl(daemon, NULL, args);
    ck_assert_msg(run.status == 0, "%s %s: status %d: %.900s", args[0], args[1], run.status,
                  run.err);
    return run.out;
}

const char *ctl_failure(const struct daemon *daemon, const char *const *args)
{
    struct command run = ctl(daemon, NULL, args);
    ck_assert_msg(run.status == 1, "%s %s: status %d: %.900s", args[0], args[1], run.status,
                  run.err);
    return run.err;
}
