/* Hostfiles as MPICH and Open MPI write them. Whatever is not understood is refused by line. */
#ifndef JOBS_CORE_HOSTFILE_H
#define JOBS_CORE_HOSTFILE_H

#include <stddef.h>

#include "lib/base/error.h"

enum {
    HOSTFILE_SIZE_MAX = 1024 * 1024, /* bytes in a file */
    HOSTFILE_NAME_MAX = 255,         /* bytes in a host's name */
    HOSTFILE_HOSTS_MAX = 65536,      /* with its ranges written out */
    HOSTFILE_SLOTS_MAX = 4096,       /* on one line */
};

struct hostfile_host {
    char name[HOSTFILE_NAME_MAX + 1]; /* a name or an address */
    unsigned slots;                   /* processes that it takes in its turn; at least 1 */
    unsigned max_slots;               /* processes that it takes in all; 0 for no limit */
    unsigned line;                    /* from 1; 0 in a list */
};

struct hostfile {
    char *origin;                /* what messages call it */
    size_t count;                /* at least 1 */
    struct hostfile_host *hosts; /* in the order written, repeats included */
};

/* These return 0 and fill *out, to be released with hostfile_clear(), or return -1 with *out empty
 * and an error of the form "ORIGIN:LINE: cause; remedy". */
int hostfile_parse(const char *origin, const char *text, size_t size, struct hostfile *out,
                   struct error *error);

/* The same for a comma list such as "a:2,b", the form of MPI_Comm_spawn's "hosts" key. */
int hostfile_parse_list(const char *origin, const char *list, struct hostfile *out,
                        struct error *error);

/* Put "ORIGIN:LINE: " before an error about one of the file's hosts. Always returns -1. */
int hostfile_blame(const struct hostfile *file, unsigned line, struct error *error);

void hostfile_clear(struct hostfile *file);

#endif
