/* Real daemons on loopback, for end-to-end tests. Every call asserts that it worked.
 *
 * Each test has a temporary directory and a loopback address of its own, so tests can run side by
 * side. A failed test prints its daemons' logs. */
#ifndef SUPPORT_CLUSTER_H
#define SUPPORT_CLUSTER_H

#include <jansson.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/ring/ring.h"
#include "support/suite.h"

#define RINGD BUILD_DIR "/daemon/ringd"
#define RINGCTL BUILD_DIR "/ctl/ringctl"

enum {
    DEADLINE_MS = 30000, /* for anything that a test waits for */
    CLUSTER_MAX = 16,
    TEST_PATH_SIZE = 100,
};

/* Settings for a test that sits out no timeout, so that a busy machine cannot fail it. */
#define PATIENT "failure_timeout_ms = 5000;\n"

/* Wait until a condition holds. */
#define AWAIT(condition)                                                                       \
    for (uint64_t await_until_ms = clock_deadline_ms(DEADLINE_MS); !(condition); usleep(5000)) \
    ck_assert_msg(clock_left_ms(await_until_ms) > 0, "timed out waiting for %s", #condition)

/* A list of arguments. */
#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct daemon {
    char name[16]; /* "a", "b" and so on */
    char address[32];
    char state_dir[TEST_PATH_SIZE];
    char key_file[TEST_PATH_SIZE]; /* one file for all, unless a test changes this */
    char socket[TEST_PATH_SIZE];
    char config[TEST_PATH_SIZE]; /* one file for all, at first empty */
    char log[TEST_PATH_SIZE];
    const char *program; /* or NULL for RINGD */
    pid_t pid;           /* 0 while it is not running */
};

/* A test case with the fixture and the time limit that these calls need. */
TCase *cluster_case(Suite *suite, const char *name);

/* A path in the test's directory; and the same, after writing a file there. Both last for
 * the test. */
const char *test_path(const char *name);
const char *test_file(const char *name, const void *bytes, size_t size);

/* A file's contents with a NUL added, or "" if there is no file. They last for the test. */
const char *test_read(const char *path, size_t *size);

/* A blocking connection to a loopback ADDRESS:PORT, or to a local socket's path. */
int test_dial(const char *place);

/* Replace the config file that all daemons read. */
void cluster_configure(const char *text);

/* The same with PATIENT, in a form that can be a fixture. */
void cluster_be_patient(void);

/* The daemon with this index, which need not have been started. */
struct daemon *cluster_node(unsigned index);

/* Start nodes 0 to count - 1, so that each one's rank is its index, and wait for the ring. */
void cluster_start(unsigned count);

/* Start a daemon, joining through `via` unless that is NULL. `extra` may be NULL. */
void daemon_start(struct daemon *daemon, const struct daemon *via, const char *const *extra);

/* Wait for it to end, after a signal unless that is 0. Returns its status as a shell would. */
int daemon_end(struct daemon *daemon, int signal);

void daemon_await_members(const struct daemon *daemon, unsigned count);

/* `status --json`, which lasts for the test; and one number from it. */
json_t *daemon_status(const struct daemon *daemon);
long long daemon_number(const struct daemon *daemon, const char *field);

/* A string from its status; and a list of nodes from it, as "0=a 2=c". Both last for the test. */
const char *daemon_text(const struct daemon *daemon, const char *field);
const char *daemon_nodes(const struct daemon *daemon, const char *field);

/* The text of the first warning of this kind in its status, or "". */
const char *daemon_warning(const struct daemon *daemon, const char *kind);

/* Wait until it is in a working ring of these members, then have a broadcast confirmed there. */
void daemon_await_ring(const struct daemon *daemon, const char *members);

/* Whether its log holds this text. */
bool daemon_said(const struct daemon *daemon, const char *text);

/* Wait for it to exit with status 1, having logged each of these texts. Empties the log. */
void daemon_await_failure(struct daemon *daemon, const char *const *texts);

/* A join token from it, which lasts for the test. */
const char *daemon_invite(const struct daemon *daemon);

/* Have it use a key file of its own, which does not exist yet. */
void daemon_separate_key(struct daemon *daemon);

/* Delete its state directory, as reinstalling its machine would. */
void daemon_wipe(const struct daemon *daemon);

/* A client that is closed when the test ends. */
struct ring_client *daemon_connect(const struct daemon *daemon);

/* A program that a test runs. Its output goes to files in the test's directory. */
struct command {
    pid_t pid;
    const char *out_path;
    const char *err_path;
    /* Set by command_finish(). */
    int status;
    const char *out;
    size_t out_size;
    const char *err;
};

/* `input`, which may be NULL, is its standard input. */
struct command command_start(const char *const *argv, const char *input);
struct command command_finish(struct command command);

/* ringctl at a daemon: started, or run to its end. */
struct command ctl_start(const struct daemon *daemon, const char *input, const char *const *args);
struct command ctl(const struct daemon *daemon, const char *input, const char *const *args);

/* What ringctl prints, which must succeed; and its complaint, when it must exit with 1. */
const char *ctl_output(const struct daemon *daemon, const char *const *args);
const char *ctl_failure(const struct daemon *daemon, const char *const *args);

#endif
