/* libringmpi: a communicator that grows and shrinks, a split with a deadline, and scatter and
 * gather that work out their own counts and datatypes. See ringmpi(3).
 *
 * Calls return 0 or a negative RINGMPI_E* code, and are made between MPI_Init and MPI_Finalize,
 * by one thread at a time. When a collective call fails through one caller's mistake, every
 * caller gets the same code and the same text. */
#ifndef RINGMPI_H
#define RINGMPI_H

#include <mpi.h>
#include <stddef.h>

/* The size of a member, for RINGMPI_FIELD. */
#if defined(__cplusplus) && __cplusplus >= 201103L
extern "C++" {
#include <type_traits>
template <class T> struct ringmpi_size_ : std::integral_constant<size_t, sizeof(T)> {
    static_assert(!std::is_pointer<typename std::remove_all_extents<T>::type>::value,
                  "RINGMPI_FIELD cannot send a pointer; see Records with strings in ringmpi(3)");
};
}
#define RINGMPI_SIZE_(x) ringmpi_size_<decltype(x)>::value
#elif defined(__GNUC__) && !defined(__cplusplus)
/* The compiler's class of pointers has arrays too, but only those change their type in a comma. */
#define RINGMPI_POINTS_(x) (__builtin_classify_type(x) == __builtin_classify_type((void *)0))
#define RINGMPI_DECAYS_(x) (!__builtin_types_compatible_p(__typeof__(x), __typeof__((void)0, (x))))
#define RINGMPI_ITEM_(x) (*__builtin_choose_expr(RINGMPI_DECAYS_(x), (x), &(x)))
#define RINGMPI_SIZE_(x)                                                                \
    (sizeof(x) +                                                                        \
     0 * sizeof(struct {                                                                \
         int RINGMPI_FIELD_cannot_send_a_pointer_see_Records_with_strings_in_the_manual \
             : RINGMPI_POINTS_(RINGMPI_ITEM_(x)) &&                                     \
               !RINGMPI_DECAYS_(RINGMPI_ITEM_(x))                                       \
             ? -1                                                                       \
             : 1;                                                                       \
     }))
#else
#define RINGMPI_SIZE_(x) sizeof(x)
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RINGMPI_EINVAL = -1,   /* a bad argument, or callers that disagree */
    RINGMPI_ENOMEM = -2,   /* out of memory */
    RINGMPI_EMPI = -3,     /* MPI itself failed; not necessarily for every caller */
    RINGMPI_ETIMEOUT = -4, /* a member of the communicator did not call in time */
    RINGMPI_ERING = -5,    /* the daemon on this machine cannot be reached, or declined */
    RINGMPI_ENOJOB = -6,   /* the job to join does not exist, has ended, or is full */
    RINGMPI_EUNREAD = -7,  /* a replaced link still holds a message; see ringmpi_drain() */
    RINGMPI_ESPAWN = -8,   /* a bad hostfile, host or program; nothing was started */

    RINGMPI_EUNMODELLED = -9, /* the file's driver follows other rules than ROMIO's generic one */
};

/* A code in words. Never NULL. */
const char *ringmpi_strerror(int code);

/* This thread's latest failure in full, with its cause and remedy. Valid until the next call. */
const char *ringmpi_error_text(void);

/* A job that changes size */

struct ringmpi;

/* What became of one process in a change. */
struct ringmpi_move {
    int id;
    int old_rank; /* in comm_all before the change; -1 for a newcomer */
    int new_rank; /* in comm_all after it; -1 for a process that leaves */
};

enum ringmpi_side {
    RINGMPI_LEFT = 1,  /* towards the next lower rank, wrapping round */
    RINGMPI_RIGHT = 2, /* towards the next higher */
};

/* The outcome of a ringmpi_sync(). Its pointer and communicator last until the next one. */
struct ringmpi_change {
    int changed;  /* whether any process came or went */
    int newcomer; /* whether this one came */
    int leaving;  /* whether this one goes: hand over, call ringmpi_close(), and exit */
    int old_size; /* of comm_all */
    int size;     /* 0 if every process leaves */
    int joined;   /* how many came */
    int left;     /* how many go */
    int relinked; /* the sides on which this process's link was replaced, or'ed together */

    /* Everyone concerned: the old processes at their old ranks, then the newcomers. There are
     * old_size + joined. Without a change these are MPI_COMM_NULL and NULL. */
    MPI_Comm handover;
    const struct ringmpi_move *moves; /* by rank in `handover` */

    void *reserved[6];
};

/* Start or join the job, collectively over MPI_COMM_WORLD. A newcomer returns once it is admitted,
 * at the moment when the others return from ringmpi_sync(). Outside `ringctl run` the job is just
 * MPI_COMM_WORLD, unless $RINGMPI_JOIN names one to join. On failure *job is NULL. */
int ringmpi_open(struct ringmpi **job);

/* The same, to join the running job with this name or number. Returns RINGMPI_ETIMEOUT unless that
 * job invites the callers within `timeout_ms` (negative: no end), or RINGMPI_ENOJOB. */
int ringmpi_join(const char *name, int timeout_ms, struct ringmpi **job);

/* Collective over comm_all: admit the newcomers that wait, and let go the processes that must
 * leave. `change` may be NULL. After a change, the old comm_all lasts until the next call. */
int ringmpi_sync(struct ringmpi *job, struct ringmpi_change *change);

/* The outcome of the latest ringmpi_sync(); for a newcomer, at first, of the one that let it in. */
void ringmpi_last_change(const struct ringmpi *job, struct ringmpi_change *change);

/* Every process of the job; MPI_COMM_NULL for one that is leaving. The job owns it. */
MPI_Comm ringmpi_comm_all(const struct ringmpi *job);

/* This process's id: its first rank for those that started the job, and never used again. */
int ringmpi_id(const struct ringmpi *job);

/* Have this process leave at the next ringmpi_sync(). */
void ringmpi_leave(struct ringmpi *job);

/* Collective over comm_all, before MPI_Finalize. For a process that is leaving, it returns when
 * the rest reach their next ringmpi_sync() or ringmpi_close(). Always frees `job`; accepts NULL. */
int ringmpi_close(struct ringmpi *job);

/* A communicator of two neighbours alone, which lasts for as long as they are neighbours. The job
 * owns it, and reserves the tag MPI_TAG_UB. A lone process has one link, to itself. */
struct ringmpi_link {
    MPI_Comm comm; /* MPI_COMM_NULL for a process that is leaving */
    int peer;      /* the neighbour's rank in `comm` */
    int id;        /* the neighbour's id */
    enum ringmpi_side side;
};

struct ringmpi_link ringmpi_neighbour(const struct ringmpi *job, enum ringmpi_side side);

/* Find the next message on the links that the latest change replaced. Sets *status as MPI_Probe
 * does and *link to the old link, for the caller to receive from; once every message that the old
 * neighbours sent has been received, link->comm is MPI_COMM_NULL.
 *
 * Cancel or complete the receives posted on those links first, and send no more on them. The first
 * call waits for the old neighbours' first calls, so either all processes drain or none does. */
int ringmpi_drain(struct ringmpi *job, struct ringmpi_link *link, MPI_Status *status);

/* Saves, from which a job that was started with --restart begins its next attempt */

/* Collective over comm_all. Once it has returned 0, this save outlives any one node. Each caller
 * gives one piece, of any size. On failure, which is RINGMPI_ENOMEM if a piece does not fit, the
 * last save stays. Without --restart it keeps nothing. */
int ringmpi_save(struct ringmpi *job, const void *data, size_t size);

/* The pieces in the save that this attempt starts from, one for each rank then; or 0, as it always
 * is for a newcomer. */
int ringmpi_saved_count(const struct ringmpi *job);

/* Any process may read any piece, until the next save. Release *data with free(); it is NULL only
 * on failure. Not collective. */
int ringmpi_load(struct ringmpi *job, int piece, void **data, size_t *size);

/* Split */

enum ringmpi_outcome {
    RINGMPI_MATCHED,    /* *part is what MPI_Comm_split gives */
    RINGMPI_OPTED_OUT,  /* the colour was MPI_UNDEFINED; *part is MPI_COMM_NULL */
    RINGMPI_NO_PARTNER, /* *part is an intracommunicator of this side's callers of this colour */
};

/* MPI_Comm_split, collective over an intracommunicator or both groups of an intercommunicator.
 * A caller has no partner if the other group lacks its colour, or in an intracommunicator if it
 * is alone in it. The caller frees *part, which is MPI_COMM_NULL on failure.
 *
 * Returns RINGMPI_ETIMEOUT if some member has not called within `timeout_ms` (negative: no end).
 * That member gets the same if it calls later, and only then is `comm` fit for more collectives. */
int ringmpi_split(MPI_Comm comm, int colour, int key, int timeout_ms, MPI_Comm *part,
                  enum ringmpi_outcome *outcome);

/* Spawn */

/* MPI_Comm_spawn on the ring's nodes, as `ringctl run --hostfile` places processes: `count` of
 * them, or with 0 one for each slot. Collective over an intracommunicator; the first four
 * arguments are read at the root alone. `arguments` is NULL, or ends with NULL. Returns
 * RINGMPI_ESPAWN for a bad file, host or program, with *children MPI_COMM_NULL; the job goes on. */
int ringmpi_spawn(const char *program, char *const *arguments, int count, const char *hostfile,
                  int root, MPI_Comm comm, MPI_Comm *children);

/* Scatter and gather
 *
 * These are collective. `root` is as for MPI_Scatterv: on an intercommunicator the root passes
 * MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group the root's rank. Arguments
 * that describe the whole are read at the root alone. `counts` has one entry for each receiver;
 * NULL deals shares as ringmpi_even_share() does. */

/* What a caller receives. All zero on failure, and for a caller that receives nothing. */
struct ringmpi_share {
    void *data;     /* the items, in one block that the caller releases with free() */
    char **strings; /* for strings, `data` as an array of `count` strings and a NULL */
    size_t count;   /* items, strings or columns received */
    size_t first;   /* the place of the first of them in the whole */
    size_t total;   /* how many the whole has */
    size_t rows;    /* for columns, `data` is a row-major matrix of `rows` by `count` */
};

/* Where share number `part` of `parts` starts among `total` items. Shares differ by at most one,
 * the larger first, and `part` equal to `parts` gives `total`. Requires 0 <= part <= parts > 0. */
size_t ringmpi_even_share(size_t total, int parts, int part);

/* Arrays of any committed type whose data lies within its extent, starting from 0. */
int ringmpi_scatter(const void *items, size_t total, const size_t *counts, MPI_Datatype type,
                    int root, MPI_Comm comm, struct ringmpi_share *mine);
int ringmpi_gather(const void *items, size_t count, MPI_Datatype type, int root, MPI_Comm comm,
                   struct ringmpi_share *whole);

/* Strings of any length, each ended by a NUL. */
int ringmpi_scatter_strings(const char *const *strings, size_t total, const size_t *counts,
                            int root, MPI_Comm comm, struct ringmpi_share *mine);
int ringmpi_gather_strings(const char *const *strings, size_t count, int root, MPI_Comm comm,
                           struct ringmpi_share *whole);

/* The columns of a row-major matrix whose elements are of `type`. */
int ringmpi_scatter_columns(const void *matrix, size_t rows, size_t columns, const size_t *counts,
                            MPI_Datatype type, int root, MPI_Comm comm, struct ringmpi_share *mine);
int ringmpi_gather_columns(const void *matrix, size_t rows, size_t columns, MPI_Datatype type,
                           int root, MPI_Comm comm, struct ringmpi_share *whole);

/* One member of a struct: a value of `type`, or an array of them. */
struct ringmpi_field {
    size_t offset;
    size_t size;
    MPI_Datatype type;
};

/* A member that is a pointer, or an array of them, does not compile: only addresses would be sent.
 */
#define RINGMPI_FIELD(struct_type, member, mpi_type)                                       \
    {                                                                                      \
        offsetof(struct_type, member), RINGMPI_SIZE_(((struct_type *)0)->member), mpi_type \
    }

/* Make the committed datatype of a struct of `struct_size` bytes, for arrays of it. Members that
 * are not listed are not sent, and arrive as zeros. Not collective. The caller frees *type, which
 * is MPI_DATATYPE_NULL on failure: a scatter or gather that is given that fails for all. */
int ringmpi_struct_type(const struct ringmpi_field *fields, size_t count, size_t struct_size,
                        MPI_Datatype *type);

/* Collective I/O: the ranks that read and write on everyone's behalf, and their bytes */

struct ringmpi_io;

/* Learn the aggregators of an open file. Collective over `comm`, which has the ranks of the
 * communicator that the file was opened on. Release *io, which is NULL on failure, with
 * ringmpi_io_close(); that and the other calls are not collective. */
int ringmpi_io_open(MPI_Comm comm, MPI_File file, struct ringmpi_io **io);
void ringmpi_io_close(struct ringmpi_io *io); /* accepts NULL */

/* The aggregators' ranks, in the order of their shares of the file. The array belongs to `io`. */
const int *ringmpi_io_aggregators(const struct ringmpi_io *io, int *count);

/* Whether the caller is one of them. */
int ringmpi_io_is_aggregator(const struct ringmpi_io *io);

/* The aggregator of the byte at `offset`, in a two-phase call whose requests together span the
 * file's bytes first..last, under the hints now in effect. The file must still be open. Returns
 * RINGMPI_EUNMODELLED for drivers such as Lustre's; *rank is MPI_PROC_NULL on failure. */
int ringmpi_io_aggregator_of(const struct ringmpi_io *io, MPI_Offset first, MPI_Offset last,
                             MPI_Offset offset, int *rank);

#ifdef __cplusplus
}
#endif

#endif
