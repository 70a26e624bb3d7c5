/* For bench/restart.
 *
 *     restart compute       loads its piece, says when all compute, saves, and goes on for ever
 *     restart save MIB      times saves of that size, in turn with the same bytes over bare TCP
 *
 * Over TCP, each rank sends to the next from memory to memory, all at once, as they do in a save.
 */
#include <arpa/inet.h>
#include <net/if.h>
#include <pthread.h>
#include <ringmpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

enum {
    PORT = 7478,
    ROUNDS = 11,
    WARM_UP_ROUNDS = 2, /* the saves that take new memory */
};

static int rank, size;

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "restart: rank %d: %s\n", rank, why);
    exit(EXIT_FAILURE);
}

static void check(int result)
{
    if (result != 0)
        die(ringmpi_error_text());
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void compute(struct ringmpi *job)
{
    static char state[1 << 20];
    void *piece = NULL;
    size_t bytes;
    if (ringmpi_saved_count(job) > 0)
        check(ringmpi_load(job, rank, &piece, &bytes));
    free(piece);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("attempt %s computes at %.6f\n", getenv("RING_ATTEMPT"), seconds(CLOCK_REALTIME));
    check(ringmpi_save(job, state, sizeof state));
    if (rank == 0)
        printf("attempt %s has saved\n", getenv("RING_ATTEMPT"));
    while (true) {
        usleep(10000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

struct stream {
    int fd;
    char *data;
    size_t bytes;
};

static void *send_all(void *context)
{
    const struct stream *stream = context;
    if (send(stream->fd, stream->data, stream->bytes, 0) != (ssize_t)stream->bytes)
        die("cannot send");
    return NULL;
}

static void connect_ring(int *to, int *from)
{
    struct sockaddr_in own, next;
    struct ifreq interface = { .ifr_name = "eth0" };
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    *to = socket(AF_INET, SOCK_STREAM, 0);
    if (ioctl(listener, SIOCGIFADDR, &interface) != 0)
        die("this is not a test host");
    memcpy(&own, &interface.ifr_addr, sizeof own);
    own.sin_port = htons(PORT);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    if (bind(listener, (struct sockaddr *)&own, sizeof own) != 0 || listen(listener, 1) != 0)
        die("cannot listen");
    MPI_Sendrecv(&own, sizeof own, MPI_BYTE, (rank + size - 1) % size, 0, &next, sizeof next,
                 MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (connect(*to, (struct sockaddr *)&next, sizeof next) != 0 ||
        (*from = accept(listener, NULL, NULL)) < 0)
        die("cannot connect");
}

static double time_tcp(struct stream *out, const struct stream *in)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = seconds(CLOCK_MONOTONIC), ended;
    pthread_t sender;
    if (pthread_create(&sender, NULL, send_all, out) != 0 ||
        recv(in->fd, in->data, in->bytes, MSG_WAITALL) != (ssize_t)in->bytes)
        die("cannot receive");
    pthread_join(sender, NULL);
    ended = seconds(CLOCK_MONOTONIC) - began;
    usleep((unsigned)(ended * 1e6)); /* so as not to spin while others are still at it */
    MPI_Allreduce(MPI_IN_PLACE, &ended, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return ended;
}

static double time_save(struct ringmpi *job, const struct stream *out)
{
    MPI_Barrier(MPI_COMM_WORLD);
    double began = seconds(CLOCK_MONOTONIC);
    check(ringmpi_save(job, out->data, out->bytes));
    double ended = seconds(CLOCK_MONOTONIC) - began;
    MPI_Allreduce(MPI_IN_PLACE, &ended, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return ended;
}

static void compare(struct ringmpi *job, size_t bytes)
{
    struct stream out = { .data = must(malloc(bytes)), .bytes = bytes };
    struct stream in = { .data = must(malloc(bytes)), .bytes = bytes };
    memset(out.data, rank + 1, bytes);
    memset(in.data, 1, bytes);
    connect_ring(&out.fd, &in.fd);
    for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
        double tcp = time_tcp(&out, &in), save = time_save(job, &out);
        if (rank == 0)
            printf("%s %.4f %.4f %.3f\n", round < 0 ? "first" : "later", tcp, save, save / tcp);
    }
    free(in.data);
    free(out.data);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    struct ringmpi *job;
    check(ringmpi_open(&job));
    uint64_t mib;
    if (argc != 3)
        compute(job);
    else if (text_to_number(argv[2], 1, 2047, &mib))
        compare(job, (size_t)mib << 20);
    else
        die("give a size from 1 to 2047 MiB");
    check(ringmpi_close(job));
    MPI_Finalize();
    return 0;
}
