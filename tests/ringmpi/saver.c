/* Usage: saver SCRIPT...
 *
 * Each attempt loads and checks every piece in every process, and then follows its own script, or
 * the last: a comma list of save:BYTES   a piece of that size, or for rank 1 an empty one huge a
 * piece that cannot fit, from the last rank load         try piece 0 again wait:FILE    until that
 * exists kill:RANK, exit:RANK, abort:RANK */
#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "examples/example.h"

enum {
    EMPTY_RANK = 1,
};

static struct ringmpi *job;
static int rank;
static unsigned char generation;

static unsigned char byte_of(unsigned char of_generation, int piece, size_t at)
{
    return at == 0 ? of_generation : (unsigned char)(of_generation + 7 * piece + at % 251);
}

static void load_all(const char *attempt)
{
    int count = ringmpi_saved_count(job);
    size_t first_size = 0;
    for (int piece = 0; piece < count; piece++) {
        void *data;
        size_t size;
        check(ringmpi_load(job, piece, &data, &size));
        const unsigned char *bytes = data;
        if (piece == 0) {
            generation = bytes[0];
            first_size = size;
        }
        if (size != (piece == EMPTY_RANK ? 0 : first_size))
            die("a piece has the wrong size");
        for (size_t at = 0; at < size; at++) {
            if (bytes[at] != byte_of(generation, piece, at))
                die("the save is mixed or damaged");
        }
        free(data);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("attempt %s of %d loads %d pieces of save %d, %zu bytes\n", attempt,
               size_of(MPI_COMM_WORLD), count, generation, first_size);
}

static void save(size_t size)
{
    size = rank == EMPTY_RANK ? 0 : size;
    unsigned char *bytes = allocate(size, 1);
    for (size_t at = 0; at < size; at++)
        bytes[at] = byte_of(generation + 1, rank, at);
    int result = ringmpi_save(job, size > 0 ? bytes : NULL, size);
    generation += result == 0;
    if (result != 0)
        printf("%d: %d %s\n", rank, result, ringmpi_error_text());
    else if (rank == 0)
        printf("saved %d\n", generation);
    free(bytes);
}

static void obey(const char *verb, const char *word)
{
    bool is_mine = word && strtol(word, NULL, 10) == rank;
    void *data = NULL;
    size_t size = rank == size_of(MPI_COMM_WORLD) - 1 ? (size_t)1 << 46 : 1;
    if (word && strcmp(verb, "save") == 0)
        save(strtoull(word, NULL, 10));
    else if ((strcmp(verb, "huge") == 0 && ringmpi_save(job, verb, size) == RINGMPI_ENOMEM) ||
             (strcmp(verb, "load") == 0 && ringmpi_load(job, 0, &data, &size) == RINGMPI_EINVAL))
        printf("%d: %s\n", rank, ringmpi_error_text());
    else if (strcmp(verb, "kill") == 0 && is_mine)
        raise(SIGKILL);
    else if (strcmp(verb, "exit") == 0 && is_mine)
        _exit(3);
    else if (strcmp(verb, "abort") == 0 && is_mine)
        MPI_Abort(MPI_COMM_WORLD, 4);
    free(data);
    while (word && strcmp(verb, "wait") == 0 && !file_has_appeared(word, MPI_COMM_WORLD))
        usleep(20000);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    MPI_Init(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    check(ringmpi_open(&job));
    const char *attempt = getenv("RING_ATTEMPT");
    int place = attempt ? number(attempt, 1, 9999) : 1;
    load_all(attempt ? attempt : "none");
    char *script = argv[place < argc ? place : argc - 1];
    for (char *step; (step = strsep(&script, ","));) {
        const char *verb = strsep(&step, ":");
        obey(verb, step);
    }
    check(ringmpi_close(job));
    MPI_Finalize();
    return 0;
}
