/* Counting MPI handles. In MPICH each is an int that also tells its kind, so one table holds all.
 * Only one thread may call MPI. */
#include "handles.h"

#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELD_MAX = 4096,
};

/* A handle may be here several times, since MPI gives out the same group or handler again. */
static struct {
    int handle;
    const char *call;
} held[HELD_MAX];
static size_t held_count;

static bool is_null(int handle)
{
    return handle == MPI_COMM_NULL || handle == MPI_GROUP_NULL || handle == MPI_REQUEST_NULL;
}

static int note(int result, const int *handle, const char *call)
{
    if (result != MPI_SUCCESS || is_null(*handle))
        return result;
    if (held_count == HELD_MAX)
        errx(HANDLES_EXIT_LEAK, "leaked %d handles, the last from %s", HELD_MAX, call);
    held[held_count].handle = *handle;
    held[held_count++].call = call;
    return result;
}

int handles_note_comm(int result, const MPI_Comm *comm, const char *call)
{
    return note(result, comm, call);
}

static void forget(int handle)
{
    for (size_t i = held_count; i-- > 0;) {
        if (held[i].handle == handle) {
            held[i] = held[--held_count];
            return;
        }
    }
}

static int *copy_of(const int *handles, int count)
{
    int *copy = calloc((size_t)count + 1, sizeof *copy);
    if (!copy)
        abort();
    return count > 0 ? memcpy(copy, handles, (size_t)count * sizeof *copy) : copy;
}

/* Forget those that a call has set to null. Takes `before`. */
static int forget_released(int result, int *before, const int *after, int count)
{
    for (int i = 0; i < count; i++) {
        if (after[i] != before[i])
            forget(before[i]);
    }
    free(before);
    return result;
}

/* Not PMPI's, which would go round the I/O tracer. */
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

/* The new handle is put at `made`. */
#define MAKES(name, arguments, ...)                     \
    __attribute__((weak)) int name(__VA_ARGS__)         \
    {                                                   \
        return note(NEXT(name) arguments, made, #name); \
    }

/* Any of the `count` handles at `given` may be released. */
#define RELEASES(name, count, arguments, ...)                               \
    int name(__VA_ARGS__)                                                   \
    {                                                                       \
        int *before = copy_of(given, count);                                \
        return forget_released(NEXT(name) arguments, before, given, count); \
    }

/* clang-format off */
MAKES(MPI_Comm_accept, (a, b, c, d, made),
      const char *a, MPI_Info b, int c, MPI_Comm d, MPI_Comm *made)
MAKES(MPI_Comm_connect, (a, b, c, d, made),
      const char *a, MPI_Info b, int c, MPI_Comm d, MPI_Comm *made)
MAKES(MPI_Comm_create_group, (a, b, c, made), MPI_Comm a, MPI_Group b, int c, MPI_Comm *made)
MAKES(MPI_Comm_dup, (a, made), MPI_Comm a, MPI_Comm *made)
MAKES(MPI_Comm_get_errhandler, (a, made), MPI_Comm a, MPI_Errhandler *made)
MAKES(MPI_Comm_group, (a, made), MPI_Comm a, MPI_Group *made)
MAKES(MPI_Comm_spawn, (a, b, c, d, e, f, made, g),
      const char *a, char *b[], int c, MPI_Info d, int e, MPI_Comm f, MPI_Comm *made, int g[])
MAKES(MPI_Comm_split, (a, b, c, made), MPI_Comm a, int b, int c, MPI_Comm *made)
MAKES(MPI_File_get_group, (a, made), MPI_File a, MPI_Group *made)
MAKES(MPI_File_get_info, (a, made), MPI_File a, MPI_Info *made)
MAKES(MPI_Group_incl, (a, b, c, made), MPI_Group a, int b, const int c[], MPI_Group *made)
MAKES(MPI_Iallreduce, (a, b, c, d, e, f, made),
      const void *a, void *b, int c, MPI_Datatype d, MPI_Op e, MPI_Comm f, MPI_Request *made)
MAKES(MPI_Ibcast, (a, b, c, d, e, made),
      void *a, int b, MPI_Datatype c, int d, MPI_Comm e, MPI_Request *made)
MAKES(MPI_Info_create, (made), MPI_Info *made)
MAKES(MPI_Intercomm_merge, (a, b, made), MPI_Comm a, int b, MPI_Comm *made)
MAKES(MPI_Irecv, (a, b, c, d, e, f, made),
      void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *made)
MAKES(MPI_Isend, (a, b, c, d, e, f, made),
      const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *made)
MAKES(MPI_Irecv_c, (a, b, c, d, e, f, made),
      void *a, MPI_Count b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *made)
MAKES(MPI_Isend_c, (a, b, c, d, e, f, made),
      const void *a, MPI_Count b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request *made)
MAKES(MPI_Op_create, (a, b, made), MPI_User_function *a, int b, MPI_Op *made)
MAKES(MPI_Type_contiguous, (a, b, made), int a, MPI_Datatype b, MPI_Datatype *made)
MAKES(MPI_Type_create_resized_c, (a, b, c, made),
      MPI_Datatype a, MPI_Count b, MPI_Count c, MPI_Datatype *made)
MAKES(MPI_Type_create_struct_c, (a, b, c, d, made),
      MPI_Count a, const MPI_Count b[], const MPI_Count c[], const MPI_Datatype d[],
      MPI_Datatype *made)
MAKES(MPI_Type_dup, (a, made), MPI_Datatype a, MPI_Datatype *made)
MAKES(MPI_Type_vector_c, (a, b, c, d, made),
      MPI_Count a, MPI_Count b, MPI_Count c, MPI_Datatype d, MPI_Datatype *made)

RELEASES(MPI_Comm_disconnect, 1, (given), MPI_Comm *given)
RELEASES(MPI_Comm_free, 1, (given), MPI_Comm *given)
RELEASES(MPI_Errhandler_free, 1, (given), MPI_Errhandler *given)
RELEASES(MPI_Group_free, 1, (given), MPI_Group *given)
RELEASES(MPI_Info_free, 1, (given), MPI_Info *given)
RELEASES(MPI_Op_free, 1, (given), MPI_Op *given)
RELEASES(MPI_Test, 1, (given, a, b), MPI_Request *given, int *a, MPI_Status *b)
RELEASES(MPI_Testall, n, (n, given, a, b), int n, MPI_Request given[], int *a, MPI_Status b[])
RELEASES(MPI_Testany, n, (n, given, a, b, c),
         int n, MPI_Request given[], int *a, int *b, MPI_Status *c)
RELEASES(MPI_Type_free, 1, (given), MPI_Datatype *given)
RELEASES(MPI_Wait, 1, (given, a), MPI_Request *given, MPI_Status *a)
RELEASES(MPI_Waitall, n, (n, given, a), int n, MPI_Request given[], MPI_Status a[])

/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name) */

int MPI_Finalize(void)
/* clang-format on */
{
    for (size_t i = 0; i < held_count; i++)
        warnx("leaked a handle from %s", held[i].call);
    if (held_count > 0)
        exit(HANDLES_EXIT_LEAK);
    return NEXT(MPI_Finalize)();
}
