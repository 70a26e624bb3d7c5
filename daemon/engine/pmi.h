/* A PMI-1 server for one process, with no I/O. Without one, a process that mpiexec did not start
 * can neither publish a name nor connect. Flux's RFC 13 specifies the protocol. */
#ifndef DAEMON_ENGINE_PMI_H
#define DAEMON_ENGINE_PMI_H

#include <jansson.h>
#include <stdbool.h>

enum {
    PMI_LINE_MAX = 2048,
};

struct pmi {
    const char *kvs_name; /* unique among all engines, since MPICH tells processes apart by it */
    json_t *values;       /* what the process has put */
    json_t *ports;        /* by service name: what it has published, and what it may look up */
};

void pmi_open(struct pmi *pmi, const char *kvs_name);
void pmi_close(struct pmi *pmi);

/* Answer one line, which has no newline and which this modifies. Returns false if the process is
 * aborting or makes no sense. */
bool pmi_answer(struct pmi *pmi, char *line, char answer[PMI_LINE_MAX]);

#endif
