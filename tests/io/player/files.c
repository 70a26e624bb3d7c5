/* The player's calls to MPI-IO. */
#include <stdio.h>

#include "lib/base/util.h"
#include "player.h"

enum {
    FILES_MAX = 128,
};

static MPI_Info info = MPI_INFO_NULL;
static bool hints_stay;
static bool tolerant;
static MPI_File files[FILES_MAX]; /* a stack; the top one is `file` */
static int file_count;
static MPI_File file;
static MPI_Request started[LIST_MAX];
static int started_count;
static char buffer[4 * MIB];

void fill_buffer(char byte)
{
    memset(buffer, byte, sizeof buffer);
}

/* From now on one MPI_Info is edited in place. */
void keep_hints(void)
{
    hints_stay = true;
}

/* Hints go to the next call that takes them. */
static void clear_hints(void)
{
    if (info != MPI_INFO_NULL && !hints_stay)
        MPI_Info_free(&info);
}

void add_hint(void)
{
    const char *key = word();
    if (info == MPI_INFO_NULL)
        MPI_Info_create(&info);
    MUST(MPI_Info_set(info, key, word()));
}

void open_file(void)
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

void close_file(void)
{
    MUST((profiling_names ? PMPI_File_close : MPI_File_close)(&files[--file_count]));
    file = file_count > 0 ? files[file_count - 1] : MPI_FILE_NULL;
}

void set_view(void)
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

void set_info(void)
{
    MUST(MPI_File_set_info(file, info));
    clear_hints();
}

void seek(void)
{
    MUST((profiling_names ? PMPI_File_seek : MPI_File_seek)(file, number(), MPI_SEEK_SET));
}

void sync_file(void)
{
    MUST(MPI_File_sync(file));
}

void wait_for_started(void)
{
    for (int i = 0; i < started_count; i++)
        MUST(MPI_Wait(&started[i], MPI_STATUS_IGNORE));
    started_count = 0;
}

static int access_once(const char *name, MPI_Offset at, int size)
{
#define FORM(function, end, ...)                                                        \
    if (is(name, #function) || is(name, #function "_c"))                                \
        return EITHER(!is(name, #function), MPI_File_##function##_c(file, __VA_ARGS__), \
                      MPI_File_##function(file, __VA_ARGS__)) ||                        \
               (end);
#define DATA buffer, size, MPI_BYTE
#define END(function) MPI_File_##function##_end(file, buffer, MPI_STATUS_IGNORE)
#define FORMS(op)                                            \
    FORM(op, 0, DATA, MPI_STATUS_IGNORE)                     \
    FORM(op##_at, 0, at, DATA, MPI_STATUS_IGNORE)            \
    FORM(i##op, 0, DATA, &started[started_count++])          \
    FORM(i##op##_at, 0, at, DATA, &started[started_count++]) \
    FORM(op##_shared, 0, DATA, MPI_STATUS_IGNORE)            \
    FORM(op##_all, 0, DATA, MPI_STATUS_IGNORE)               \
    FORM(op##_at_all, 0, at, DATA, MPI_STATUS_IGNORE)        \
    FORM(op##_ordered, 0, DATA, MPI_STATUS_IGNORE)           \
    FORM(op##_all_begin, END(op##_all), DATA)                \
    FORM(op##_at_all_begin, END(op##_at_all), at, DATA)      \
    FORM(op##_ordered_begin, END(op##_ordered), DATA)        \
    FORM(i##op##_all, 0, DATA, &started[started_count++])    \
    FORM(i##op##_at_all, 0, at, DATA, &started[started_count++])
    FORMS(write)
    FORMS(read)
    check(false, name);
    return 1;
}

/* A nonblocking call is left pending by its last repeat. A negative size has to be refused. */
void access_file(void)
{
    char name[32];
    snprintf(name, sizeof name, "%s", word());
    MPI_Offset at = number();
    int size = (int)number();
    for (MPI_Count repeats = number(); repeats > 0; repeats--) {
        check((access_once(name, at, size) != 0) == (size < 0) || tolerant, name);
        if (repeats > 1)
            wait_for_started();
    }
}

void tolerate_failures(void)
{
    tolerant = true;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's
static void handle_error(MPI_File *failed, int *code, ...)
{
    (void)failed, (void)code;
    play();
}

/* When a call on this file fails, or an opening if there is no file, the error handler plays the
 * rest of the script. MPICH then has the call return MPI_SUCCESS. */
void play_on_error(void)
{
    MPI_Errhandler handler;
    tolerant = true;
    MUST(MPI_File_create_errhandler(handle_error, &handler));
    MUST(MPI_File_set_errhandler(file, handler));
    MPI_Errhandler_free(&handler);
}
