/* An MPI program that does what a script says, so that tests can compose any use of MPI-IO. It
 * knows nothing of ringd. Rank R plays the file DIRECTORY/script.R; harness.py writes those. */
#ifndef TESTS_IO_PLAYER_H
#define TESTS_IO_PLAYER_H

#include <mpi.h>
#include <stdbool.h>
#include <string.h>

enum {
    LIST_MAX = 64,
};

extern MPI_Comm comm;
extern bool profiling_names; /* call what the mpi_f08 module calls */

/* Each word of the script has a line to itself. The result lasts through three more. */
const char *word(void);
MPI_Count number(void);

/* Play the rest of the script. */
void play(void);

void check(bool ok, const char *what);
#define MUST(call) check((call) == MPI_SUCCESS, #call)

/* Open MPI has no functions for large counts. */
#if MPI_VERSION >= 4
#define EITHER(large, with_large_counts, plain) ((large) ? (with_large_counts) : (plain))
#else
#define EITHER(large, with_large_counts, plain) ((void)(large), plain)
#endif

static inline bool is(const char *text, const char *expected)
{
    return strcmp(text, expected) == 0;
}

/* types.c: a stack of datatypes. */
extern MPI_Datatype types[LIST_MAX];
void push_basic(void);
void construct(void);
void drop_types(int count);

/* files.c */
void fill_buffer(char byte);
void add_hint(void);
void keep_hints(void);
void open_file(void);
void close_file(void);
void set_view(void);
void set_info(void);
void seek(void);
void sync_file(void);
void access_file(void);
void wait_for_started(void);
void tolerate_failures(void);
void play_on_error(void);

#endif
