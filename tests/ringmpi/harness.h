/* Tests that run in every process of an MPI job, and report in TAP from its rank 0. Check cannot
 * do this, since it forks for each test. */
#ifndef RINGMPI_HARNESS_H
#define RINGMPI_HARNESS_H

#include <ringmpi.h>
#include <stdbool.h>

struct mpi_test {
    const char *name;
    void (*run)(void);
};

#define MPI_TEST(function)  \
    {                       \
#function, function \
    }

/* End the job unless the condition holds. */
#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : harness_fail(__FILE__, __LINE__, #__VA_ARGS__))

/* Collective over `comm`, which is an intracommunicator: every process got this code, and the same
 * text, of which `words` are a part. */
#define EXPECT_ERROR(result, code, words, comm) \
    harness_expect_error(result, code, words, comm, __FILE__, __LINE__)

_Noreturn void harness_fail(const char *file, int line, const char *what);
void harness_expect_error(int result, int code, const char *words, MPI_Comm comm, const char *file,
                          int line);

/* The whole of main(). */
int harness_run(const struct mpi_test *tests, size_t count);

int rank_in(MPI_Comm comm);
int size_of(MPI_Comm comm);

/* Collective over MPI_COMM_WORLD: join its first `low` ranks to the next `high`. The others get
 * MPI_COMM_NULL. */
MPI_Comm make_intercomm(int low, int high);

#endif
