/* MPI's hints, as JSON objects of strings. */
#ifndef IO_TRACE_HINTS_H
#define IO_TRACE_HINTS_H

#include <jansson.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* New objects: the hints in `info`, which may be MPI_INFO_NULL, and those in effect for a file.
 * NULL if memory runs out. */
json_t *hints_of(MPI_Info info);
json_t *hints_in_effect(MPI_File file);

/* An MPI_Info, here as its low bits, is about to be changed or freed. */
void hints_edited(unsigned info);

/* Hints that were asked for, kept to recognise them cheaply. Zeroed, it matches none. */
struct hints_memo {
    json_t *hints;
    MPI_Info info;  /* which held them, */
    uint64_t edits; /* after so many edits */
};

/* Keep `hints`, which are borrowed and are those of `info`; or with NULL, forget. */
void hints_memo_set(struct hints_memo *memo, MPI_Info info, json_t *hints);

/* True only if `info` holds just the memo's hints. */
bool hints_memo_matches(struct hints_memo *memo, MPI_Info info);

#endif
