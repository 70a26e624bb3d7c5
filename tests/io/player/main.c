/* The player's script, and its commands other than those for types and files. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/base/util.h"
#include "player.h"

MPI_Comm comm = MPI_COMM_WORLD;
bool profiling_names;
static FILE *script;
static bool paused;

void check(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "player: %s failed before byte %ld of the script\n", what, ftell(script));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

const char *word(void)
{
    static char words[4][1100];
    static unsigned turn;
    char *text = words[turn++ % 4];
    if (fgets(text, sizeof words[0], script) == NULL)
        text[0] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return text;
}

MPI_Count number(void)
{
    return strtoll(word(), NULL, 10);
}

static void split(void)
{
    int key = (int)number();
    if (comm != MPI_COMM_WORLD && comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    MUST(MPI_Comm_split(MPI_COMM_WORLD, key < 0 ? MPI_UNDEFINED : 0, key, &comm));
}

/* Leave a number in strace's output. */
static void mark(void)
{
    char byte;
    int null = open("/dev/null", O_RDONLY);
    check(pread(null, &byte, 1, number()) == 0, "mark");
    close(null);
}

static void touch(void)
{
    close(open(word(), O_CREAT | O_WRONLY, 0600));
}

static void await(void)
{
    const char *path = word();
    for (int tries = 0; access(path, F_OK) != 0; tries++) {
        check(tries < 6000, path);
        usleep(10000);
    }
}

static void sleep_ms(void)
{
    usleep((useconds_t)number() * 1000);
}

static void barrier(void)
{
    MUST(MPI_Barrier(comm));
}

static void use_profiling_names(void)
{
    profiling_names = true;
}

/* Start one more process, which plays the script of the next rank, and merge with it. */
static char **arguments;

static void spawn(void)
{
    MPI_Comm child;
    MUST(MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, comm, &child,
                        MPI_ERRCODES_IGNORE));
    MUST(MPI_Intercomm_merge(child, 0, &comm));
}

/* Writes beyond so many bytes fail, as on a full disk. */
static void limit_file_size(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = (rlim_t)number();
    signal(SIGXFSZ, SIG_IGN);
    check(setrlimit(RLIMIT_FSIZE, &limit) == 0, "setrlimit");
}

static void abort_job(void)
{
    MPI_Abort(comm, (int)number());
}

static int resume(MPI_Comm self, int key, void *value, void *context)
{
    (void)self, (void)key, (void)value, (void)context;
    paused = false;
    play();
    return MPI_SUCCESS;
}

/* Leave the rest of the script to a callback in MPI_Finalize, which is how HDF5 cleans up. */
static void play_at_finalize(void)
{
    int key;
    MUST(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, resume, &key, NULL));
    MUST(MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL));
    paused = true;
}

static const struct {
    const char *name;
    void (*run)(void);
} commands[] = {
    { "split", split },
    { "hint", add_hint },
    { "open", open_file },
    { "close", close_file },
    { "basic", push_basic },
    { "type", construct },
    { "view", set_view },
    { "set_info", set_info },
    { "seek", seek },
    { "sync", sync_file },
    { "sleep", sleep_ms },
    { "call", access_file },
    { "wait", wait_for_started },
    { "mark", mark },
    { "touch", touch },
    { "await", await },
    { "barrier", barrier },
    { "spawn", spawn },
    { "keep_hints", keep_hints },
    { "tolerate", tolerate_failures },
    { "on_error", play_on_error },
    { "limit", limit_file_size },
    { "abort", abort_job },
    { "at_finalize", play_at_finalize },
    { "f08", use_profiling_names },
};

void play(void)
{
    for (const char *name; !paused && *(name = word()) != '\0';) {
        size_t i = 0;
        while (i < COUNT_OF(commands) && !is(name, commands[i].name))
            i++;
        check(i < COUNT_OF(commands), name);
        commands[i].run();
    }
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    int rank;
    char path[4096];
    MPI_Init(&argc, &argv);
    arguments = argv;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        MPI_Intercomm_merge(parent, 1, &comm);
    MPI_Comm_rank(comm, &rank);
    fill_buffer((char)('a' + rank % 26));
    snprintf(path, sizeof path, "%s/script.%d", argv[1], rank);
    script = fopen(path, "r");
    if (script == NULL) {
        perror(path);
        return 1;
    }
    play();
    return (profiling_names ? PMPI_Finalize : MPI_Finalize)();
}
