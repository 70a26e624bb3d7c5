/* An MPI program that does what a script says, so that tests can compose any use of MPI-IO. It
 * knows nothing of ringd. Rank R plays the file DIRECTORY/script.R; harness.py writes those. */
#include <fcntl.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"

enum {
    LIST_MAX = 64,
    FILES_MAX = 128,
};

static FILE *script;
static MPI_Comm comm;
static MPI_Info info;
static MPI_File files[FILES_MAX]; /* a stack; the top one is `file` */
static int file_count;
static MPI_File file;
static MPI_Datatype types[LIST_MAX]; /* a stack */
static int type_count;
static MPI_Request started[LIST_MAX];
static int started_count;
static char buffer[4 * MIB];
static bool profiling_names; /* call what the mpi_f08 module calls */

static void check(bool ok, const char *what)
{
    if (!ok) {
        fprintf(stderr, "player: %s failed before byte %ld of the script\n", what, ftell(script));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

#define MUST(call) check((call) == MPI_SUCCESS, #call)

/* Each word has a line to itself. The result lasts through three more. */
static const char *word(void)
{
    static char words[4][1100];
    static unsigned turn;
    char *text = words[turn++ % 4];
    if (fgets(text, sizeof words[0], script) == NULL)
        text[0] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return text;
}

static MPI_Count number(void)
{
    return strtoll(word(), NULL, 10);
}

/* A list of numbers, in each of the forms that MPI's constructors take. */
struct list {
    int n;
    int ints[LIST_MAX];
    MPI_Aint aints[LIST_MAX];
    MPI_Count counts[LIST_MAX];
};

static struct list list(void)
{
    struct list list = { .n = (int)number() };
    for (int i = 0; i < list.n; i++) {
        list.counts[i] = list.aints[i] = number();
        list.ints[i] = (int)list.counts[i];
    }
    return list;
}

static bool is(const char *text, const char *expected)
{
    return strcmp(text, expected) == 0;
}

static void drop_types(int count)
{
    while (count-- > 0)
        MPI_Type_free(&types[--type_count]);
}

/* Replace the top of the stack with a type built from it. Every constructor reads four lists. */
static void construct(void)
{
    char kind[32];
    snprintf(kind, sizeof kind, "%s", word());
    bool large = number();
    struct list a = list(), b = list(), c = list(), d = list();
    int used = is(kind, "struct") ? a.n : 1;
    const MPI_Datatype *old = &types[type_count - used];
    MPI_Datatype new = MPI_DATATYPE_NULL;
    int order = d.ints[d.n > 0 ? d.n - 1 : 0] ? MPI_ORDER_FORTRAN : MPI_ORDER_C;
    if (is(kind, "contiguous"))
        MUST(large ? MPI_Type_contiguous_c(a.ints[0], *old, &new)
                   : MPI_Type_contiguous(a.ints[0], *old, &new));
    if (is(kind, "vector"))
        MUST(large ? MPI_Type_vector_c(a.counts[0], a.counts[1], a.counts[2], *old, &new)
                   : MPI_Type_vector(a.ints[0], a.ints[1], a.ints[2], *old, &new));
    if (is(kind, "hvector"))
        MUST(large ? MPI_Type_create_hvector_c(a.counts[0], a.counts[1], a.counts[2], *old, &new)
                   : MPI_Type_create_hvector(a.ints[0], a.ints[1], a.aints[2], *old, &new));
    if (is(kind, "indexed"))
        MUST(large ? MPI_Type_indexed_c(a.n, a.counts, b.counts, *old, &new)
                   : MPI_Type_indexed(a.n, a.ints, b.ints, *old, &new));
    if (is(kind, "hindexed"))
        MUST(large ? MPI_Type_create_hindexed_c(a.n, a.counts, b.counts, *old, &new)
                   : MPI_Type_create_hindexed(a.n, a.ints, b.aints, *old, &new));
    if (is(kind, "indexed_block"))
        MUST(large ? MPI_Type_create_indexed_block_c(a.n, a.ints[0], b.counts, *old, &new)
                   : MPI_Type_create_indexed_block(a.n, a.ints[0], b.ints, *old, &new));
    if (is(kind, "hindexed_block"))
        MUST(large ? MPI_Type_create_hindexed_block_c(a.n, a.ints[0], b.counts, *old, &new)
                   : MPI_Type_create_hindexed_block(a.n, a.ints[0], b.aints, *old, &new));
    if (is(kind, "struct"))
        MUST(large ? MPI_Type_create_struct_c(a.n, a.counts, b.counts, old, &new)
                   : MPI_Type_create_struct(a.n, a.ints, b.aints, old, &new));
    if (is(kind, "resized"))
        MUST(large ? MPI_Type_create_resized_c(*old, 0, a.counts[0], &new)
                   : MPI_Type_create_resized(*old, 0, a.aints[0], &new));
    if (is(kind, "subarray"))
        MUST(large
                 ? MPI_Type_create_subarray_c(a.n, a.counts, b.counts, c.counts, order, *old, &new)
                 : MPI_Type_create_subarray(a.n, a.ints, b.ints, c.ints, order, *old, &new));
    if (is(kind, "darray")) { /* b: a cyclic block, or 0 for BLOCK, or -1 for NONE */
        int kinds[LIST_MAX];
        for (int i = 0; i < a.n; i++) {
            kinds[i] = b.ints[i] > 0    ? MPI_DISTRIBUTE_CYCLIC
                       : b.ints[i] == 0 ? MPI_DISTRIBUTE_BLOCK
                                        : MPI_DISTRIBUTE_NONE;
            b.ints[i] = b.ints[i] > 1 ? b.ints[i] : MPI_DISTRIBUTE_DFLT_DARG;
        }
        MUST(large ? MPI_Type_create_darray_c(d.ints[0], d.ints[1], a.n, a.counts, kinds, b.ints,
                                              c.ints, order, *old, &new)
                   : MPI_Type_create_darray(d.ints[0], d.ints[1], a.n, a.ints, kinds, b.ints,
                                            c.ints, order, *old, &new));
    }
    drop_types(used);
    types[type_count++] = new;
}

static void push_basic(void)
{
    MPI_Count size = number();
    MUST(MPI_Type_dup(size == 1   ? MPI_BYTE
                      : size == 4 ? MPI_INT
                                  : MPI_DOUBLE,
                      &types[type_count++]));
}

/* Hints go to the next call that takes them. */
static void clear_hints(void)
{
    if (info != MPI_INFO_NULL)
        MPI_Info_free(&info);
}

static void add_hint(void)
{
    const char *key = word();
    if (info == MPI_INFO_NULL)
        MPI_Info_create(&info);
    MUST(MPI_Info_set(info, key, word()));
}

static void split(void)
{
    int key = (int)number();
    if (comm != MPI_COMM_WORLD && comm != MPI_COMM_NULL)
        MPI_Comm_free(&comm);
    MUST(MPI_Comm_split(MPI_COMM_WORLD, key < 0 ? MPI_UNDEFINED : 0, key, &comm));
}

static void open_file(void)
{
    const char *path = word();
    const char *kind = word();
    int mode = is(kind, "read")         ? MPI_MODE_RDONLY
               : is(kind, "sequential") ? MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL
                                        : MPI_MODE_CREATE | MPI_MODE_RDWR;
    MUST((profiling_names ? PMPI_File_open : MPI_File_open)(comm, path, mode, info, &file));
    files[file_count++] = file;
    clear_hints();
}

static void close_file(void)
{
    MUST((profiling_names ? PMPI_File_close : MPI_File_close)(&files[--file_count]));
    file = file_count > 0 ? files[file_count - 1] : MPI_FILE_NULL;
}

static void set_view(void)
{
    MPI_Offset displacement = number();
    MPI_Type_commit(&types[0]);
    MPI_Type_commit(&types[1]);
    MUST((profiling_names ? PMPI_File_set_view : MPI_File_set_view)(
        file, displacement < 0 ? MPI_DISPLACEMENT_CURRENT : displacement, types[0], types[1],
        "native", info));
    drop_types(2);
    clear_hints();
}

static void set_info(void)
{
    MUST(MPI_File_set_info(file, info));
    clear_hints();
}

static void seek(void)
{
    MUST((profiling_names ? PMPI_File_seek : MPI_File_seek)(file, number(), MPI_SEEK_SET));
}

static void wait_for_started(void)
{
    for (int i = 0; i < started_count; i++)
        MUST(MPI_Wait(&started[i], MPI_STATUS_IGNORE));
    started_count = 0;
}

static int access_once(const char *name, MPI_Offset at, int size)
{
#define FORM(function, end, ...)                                \
    if (is(name, #function))                                    \
        return MPI_File_##function(file, __VA_ARGS__) || (end); \
    if (is(name, #function "_c"))                               \
        return MPI_File_##function##_c(file, __VA_ARGS__) || (end);
#define DATA buffer, size, MPI_BYTE
#define END(function) MPI_File_##function##_end(file, buffer, MPI_STATUS_IGNORE)
#define FORMS(op)                                         \
    FORM(op, 0, DATA, MPI_STATUS_IGNORE)                  \
    FORM(op##_shared, 0, DATA, MPI_STATUS_IGNORE)         \
    FORM(op##_all, 0, DATA, MPI_STATUS_IGNORE)            \
    FORM(op##_at_all, 0, at, DATA, MPI_STATUS_IGNORE)     \
    FORM(op##_ordered, 0, DATA, MPI_STATUS_IGNORE)        \
    FORM(op##_all_begin, END(op##_all), DATA)             \
    FORM(op##_at_all_begin, END(op##_at_all), at, DATA)   \
    FORM(op##_ordered_begin, END(op##_ordered), DATA)     \
    FORM(i##op##_all, 0, DATA, &started[started_count++]) \
    FORM(i##op##_at_all, 0, at, DATA, &started[started_count++])
    FORMS(write)
    FORMS(read)
    check(false, name);
    return 1;
}

/* A nonblocking call is left pending by its last repeat. A negative size has to be refused. */
static void access_file(void)
{
    char name[32];
    snprintf(name, sizeof name, "%s", word());
    MPI_Offset at = number();
    int size = (int)number();
    for (MPI_Count repeats = number(); repeats > 0; repeats--) {
        check((access_once(name, at, size) != 0) == (size < 0), name);
        if (repeats > 1)
            wait_for_started();
    }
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
    { "call", access_file },
    { "wait", wait_for_started },
    { "mark", mark },
    { "touch", touch },
    { "await", await },
    { "barrier", barrier },
    { "spawn", spawn },
    { "f08", use_profiling_names },
};

int main(int argc, char **argv)
{
    MPI_Comm parent;
    int rank;
    char path[4096];
    MPI_Init(&argc, &argv);
    arguments = argv;
    comm = MPI_COMM_WORLD;
    info = MPI_INFO_NULL;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        MPI_Intercomm_merge(parent, 1, &comm);
    MPI_Comm_rank(comm, &rank);
    memset(buffer, 'a' + rank % 26, sizeof buffer);
    snprintf(path, sizeof path, "%s/script.%d", argv[1], rank);
    script = fopen(path, "r");
    if (script == NULL) {
        perror(path);
        return 1;
    }
    for (const char *name = word(); *name != '\0'; name = word()) {
        size_t i = 0;
        while (i < COUNT_OF(commands) && !is(name, commands[i].name))
            i++;
        check(i < COUNT_OF(commands), name);
        commands[i].run();
    }
    return (profiling_names ? PMPI_Finalize : MPI_Finalize)();
}
