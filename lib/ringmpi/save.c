/* ringmpi_save(). Each process writes its piece to its site's memory, and sends it by MPI to a
 * process of the next site, which does the same. One then offers the save to its agent, and waits
 * until the coordinator has kept it. That makes any second copies that MPI could not. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "jobs/core/record.h"
#include "jobs/protocol/piece.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"
#include "lib/ringmpi/agree.h"
#include "lib/ringmpi/fail.h"
#include "lib/ringmpi/job.h"

enum {
    NOBODY = -1,
    PIECE_TAG = 1,
    STRIDE_BYTES = 1024 * 1024, /* of the local copy, between two chances for MPI to send */
};

/* What each process tells all. */
struct saver {
    char site[RECORD_ID_SIZE]; /* "" if it has no directory */
    uint64_t size;
    uint64_t version; /* the least that the save may have */
};

/* A piece that this process writes. */
struct copy {
    int rank;
    char *memory; /* NULL if it is empty */
};

struct save {
    struct ringmpi *job;
    int rank, size;
    struct saver *savers;
    int *holders; /* for each rank, the one that it sends its piece to; or NOBODY */
    int offerer;  /* or NOBODY, if the save would protect nothing */
    uint64_t version;
    struct copy *copies; /* its own comes first */
    int count;
    MPI_Request *requests;
    MPI_Status *statuses;
};

struct path {
    char text[PATH_MAX];
};

static struct path path_of(const struct save *save, const char *prefix, int rank)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", save->job->saves.directory, prefix,
             piece_id(PIECE_SAVE, save->version, (uint32_t)rank).text);
    return path;
}

static int compare_places(const void *left, const void *right, void *context)
{
    const struct saver *savers = context;
    int a = *(const int *)left, b = *(const int *)right;
    int order = strcmp(savers[a].site, savers[b].site);
    return order != 0 ? order : a - b;
}

/* With the ranks sorted by site, where those of the site at `first` end. */
static int end_of_site(const struct save *save, const int *ranks, int first)
{
    int end = first;
    while (end < save->size &&
           strcmp(save->savers[ranks[end]].site, save->savers[ranks[first]].site) == 0)
        end++;
    return end;
}

/* The next site is that of the next higher first rank, wrapping round. Its processes take turns. */
static void choose_holders(struct save *save, int *ranks, int *starts)
{
    for (int rank = 0; rank < save->size; rank++) {
        ranks[rank] = rank;
        starts[rank] = NOBODY;
    }
    qsort_r(ranks, (size_t)save->size, sizeof *ranks, compare_places, save->savers);
    for (int first = 0; first < save->size; first = end_of_site(save, ranks, first)) {
        if (save->savers[ranks[first]].site[0] != '\0')
            starts[ranks[first]] = first;
    }
    for (int first = 0, end; first < save->size; first = end) {
        end = end_of_site(save, ranks, first);
        int next = (ranks[first] + 1) % save->size;
        while (starts[next] == NOBODY)
            next = (next + 1) % save->size;
        int start = starts[next], count = end_of_site(save, ranks, start) - start;
        for (int i = first; i < end; i++)
            save->holders[ranks[i]] = start == first ? NOBODY : ranks[start + (i - first) % count];
    }
}

static int make_plan(struct save *save, const void *data, size_t size)
{
    const struct saves *saves = &save->job->saves;
    size_t count = (size_t)save->size;
    save->savers = calloc(count, sizeof *save->savers);
    save->holders = calloc(3 * count, sizeof *save->holders);
    save->copies = calloc(count, sizeof *save->copies);
    save->requests = calloc(count + 1, sizeof *save->requests);
    save->statuses = calloc(count + 1, sizeof *save->statuses);
    int result = 0;
    if (!save->savers || !save->holders || !save->copies || !save->requests || !save->statuses)
        result = fail(RINGMPI_ENOMEM, "out of memory");
    else if (!data && size > 0)
        result = fail(RINGMPI_EINVAL, "the data to save is NULL, and its size is %zu", size);
    result = agree(save->job->control, result);
    if (result)
        return result;

    struct saver mine = { .size = size };
    const char *site = getenv(ROSTER_ENV_SITE), *text = getenv(PIECE_ENV_ATTEMPT);
    uint64_t attempt;
    if (saves->directory && site && text && text_to_number(text, 1, INT_MAX, &attempt)) {
        text_copy(mine.site, sizeof mine.site, site);
        mine.version = piece_next_version(attempt, saves->version);
    }
    result = TRY_MPI(MPI_Allgather, &mine, sizeof mine, MPI_BYTE, save->savers, sizeof mine,
                     MPI_BYTE, save->job->control);
    for (int rank = save->size - 1; !result && rank >= 0; rank--) {
        save->version = MAX(save->version, save->savers[rank].version);
        save->offerer = save->savers[rank].site[0] != '\0' ? rank : save->offerer;
    }
    if (save->offerer != NOBODY)
        choose_holders(save, save->holders + count, save->holders + 2 * count);
    return result;
}

static int fail_to_hold(const struct save *save, int rank, int cause)
{
    return fail(
        cause == ENOSPC || cause == ENOMEM || cause == EFBIG ? RINGMPI_ENOMEM : RINGMPI_ERING,
        "cannot hold rank %d's piece of %s in %s on %s: %s; a node needs room there for two "
        "saves of its own and two of a neighbour's. The last save stays",
        rank, text_from_size(save->savers[rank].size).text, save->job->saves.directory,
        save->job->presence.self.node, strerror(cause));
}

/* Memory that is taken now cannot run out in the middle of a receive. Returns 0 or an errno value.
 */
static int take_memory(int fd, uint64_t size)
{
    struct stat status;
    struct statvfs room;
    if (size > INT64_MAX)
        return EFBIG;
    if (fstat(fd, &status) != 0 || fstatvfs(fd, &room) != 0)
        return errno;
    uint64_t had = (uint64_t)status.st_size;
    if (size <= had)
        return ftruncate(fd, (off_t)size) == 0 ? 0 : errno;
    if (room.f_blocks != 0 && size - had > (uint64_t)room.f_bavail * room.f_frsize)
        return ENOSPC;
    int failure;
    while ((failure = posix_fallocate(fd, (off_t)had, (off_t)(size - had))) == EINTR)
        continue;
    return failure;
}

/* New pages would cost more than the copying does. */
static int add_copy(struct save *save, int rank)
{
    struct path path = path_of(save, ".", rank), old;
    snprintf(old.text, sizeof old.text, "%s/" PIECE_FREE "%d", save->job->saves.directory, rank);
    rename(old.text, path.text);
    struct copy *copy = &save->copies[save->count++];
    copy->rank = rank;
    uint64_t size = save->savers[rank].size;
    int fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int failure = fd < 0 ? errno : take_memory(fd, size);
    if (!failure && size > 0 &&
        !(copy->memory = mappings_open(&save->job->saves.mappings, fd, size)))
        failure = errno;
    if (fd >= 0)
        close(fd);
    return failure ? fail_to_hold(save, rank, failure) : 0;
}

static int add_copies(struct save *save)
{
    int result = save->savers[save->rank].site[0] != '\0' ? add_copy(save, save->rank) : 0;
    for (int rank = 0; !result && rank < save->size; rank++) {
        if (save->holders[rank] == save->rank)
            result = add_copy(save, rank);
    }
    return result;
}

static int write_own(struct save *save, const char *data, size_t size, int pending)
{
    int result = 0;
    char *own = save->copies->memory; /* a guest has none */
    for (size_t done = 0; !result && own && done < size; done += STRIDE_BYTES) {
        memcpy(own + done, data + done, MIN(size - done, STRIDE_BYTES));
        int all;
        result = TRY_MPI(MPI_Testall, pending, save->requests, &all, save->statuses);
    }
    return result;
}

static int exchange(struct save *save, const void *data, size_t size)
{
    MPI_Comm comm = save->job->control;
    int pending = 0, result = 0;
    for (const struct copy *copy = save->copies; copy < save->copies + save->count; copy++) {
        if (!result && copy->memory && copy->rank != save->rank)
            result = TRY_MPI(MPI_Irecv_c, copy->memory, (MPI_Count)save->savers[copy->rank].size,
                             MPI_BYTE, copy->rank, PIECE_TAG, comm, &save->requests[pending++]);
    }
    if (!result && size > 0 && save->holders[save->rank] != NOBODY)
        result = TRY_MPI(MPI_Isend_c, data, (MPI_Count)size, MPI_BYTE, save->holders[save->rank],
                         PIECE_TAG, comm, &save->requests[pending++]);
    if (result)
        return result;
    result = write_own(save, data, size, pending);
    int waited = TRY_MPI(MPI_Waitall, pending, save->requests, save->statuses);
    return waited ? waited : result;
}

static int name_copies(const struct save *save)
{
    for (const struct copy *copy = save->copies; copy < save->copies + save->count; copy++) {
        if (rename(path_of(save, ".", copy->rank).text, path_of(save, "", copy->rank).text) != 0)
            return fail_to_hold(save, copy->rank, errno);
    }
    return 0;
}

static int offer(const struct save *save)
{
    struct ring_client *client = save->job->presence.client;
    const char *text = getenv("RING_RANK");
    const struct request *request =
        REQUEST(REQUEST_TUNNEL, .rank = text ? strtol(text, NULL, 10) : 0,
                .key = save->savers[save->rank].site);
    int fd;
    int result =
        presence_check(ring_request_fds(client, request, RING_REGISTRY_TIMEOUT_MS, NULL, &fd, 1));
    if (result)
        return result;
    struct error error;
    struct frame reply = { 0 };
    if (ask_agent(fd, FRAME(AGENT_SAVE, (uint32_t)save->size, .number = save->version), -1, &reply,
                  &error) < 0)
        result =
            reply.process != 0
                ? fail(RINGMPI_ENOMEM, "cannot keep the save: %s. The last save stays", error.text)
                : fail(RINGMPI_ERING, "the job's agent has gone in the middle of a save");
    close(fd);
    return result;
}

static void clear(struct save *save, bool failed)
{
    for (int i = 0; failed && i < save->count; i++) {
        unlink(path_of(save, ".", save->copies[i].rank).text);
        unlink(path_of(save, "", save->copies[i].rank).text);
    }
    if (failed)
        mappings_clear(&save->job->saves.mappings);
    free(save->savers);
    free(save->holders);
    free(save->copies);
    free(save->requests);
    free(save->statuses);
}

int ringmpi_save(struct ringmpi *job, const void *data, size_t size)
{
    if (!job)
        return fail(RINGMPI_EINVAL, "the job is NULL");
    if (job->broken || job->control == MPI_COMM_NULL)
        return fail(RINGMPI_EINVAL, "this process is no longer in the job, and cannot save");
    struct save save = { job, .offerer = NOBODY };
    MPI_Comm_rank(job->control, &save.rank);
    MPI_Comm_size(job->control, &save.size);
    int result = make_plan(&save, data, size);
    bool protects = !result && save.offerer != NOBODY;
    if (protects) {
        job->saves.version = save.version;
        result = agree(job->control, add_copies(&save));
    }
    if (protects && !result) {
        result = exchange(&save, data, size);
        mappings_shut(&job->saves.mappings);
        result = agree(job->control, result ? result : name_copies(&save));
    }
    /* Unless it has been refused, a save that was offered may be the only one by now. */
    bool offered = protects && !result;
    if (offered)
        result = agree(job->control, save.rank == save.offerer ? offer(&save) : 0);
    clear(&save, offered ? result == RINGMPI_ENOMEM : result != 0 && result != RINGMPI_EMPI);
    return result;
}
