/* ringd-pmix's requests to the job's coordinator, by way of its agent; and the threads that wait
 * for them. PMIx calls on its one thread, which must not wait, so each call gets a thread of its
 * own. */
#ifndef JOBS_PMIX_AGENT_H
#define JOBS_PMIX_AGENT_H

#include "jobs/protocol/frames.h"

/* Pass answers to those who wait for them, and exit once the agent has gone. */
_Noreturn void agent_listen(void);

/* Make a PMI request for a process, or for AGENT_ANY_PROCESS, and wait. Returns the answer's words
 * as fields, for the caller to clear; none if the process has ended. */
struct bytes agent_ask(uint32_t process, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Add text to the standard error of a process. */
void agent_complain(uint32_t process, const char *text);

/* Whether an answer is one of success. Clears it. */
bool agent_agreed(struct bytes answer);

/* Run `work` in a new thread. */
void agent_begin(void *(*work)(void *), void *argument);

/* Wait before asking again, a little longer each time. `pause_ms` is 0 at first. */
void agent_pause(unsigned *pause_ms);

/* Bytes as a word that a request can carry, for the caller to free. */
char *agent_encode(const void *data, size_t size);

/* Append the bytes of a comma list of those. */
void agent_decode(const char *words, struct bytes *data);

#endif
