/* Just enough of AGENT_VERSION 1 to turn its speakers away, in a ring that is being upgraded.
 *
 * Its frames begin with a big-endian payload size, a process number and a type byte. Either side's
 * first is for process 0, so bytes 4 to 7 of its stream are zero, which they never are in ours. */
#ifndef JOBS_PROTOCOL_VERSION1_H
#define JOBS_PROTOCOL_VERSION1_H

#include <stdbool.h>

#include "lib/base/bytes.h"

/* These follow "lost node NAME: ". */
#define VERSION_ADVICE " release of ringd than this ringctl; finish the upgrade on every node"
#define VERSION_AGENT_IS_OLDER "it has an earlier" VERSION_ADVICE
#define VERSION_AGENT_IS_NEWER "it has a later" VERSION_ADVICE
#define VERSION_AGENT_DIFFERS "it has another" VERSION_ADVICE

enum {
    VERSION1_TELLING_BYTES = 8,
};

/* Whether a stream's first VERSION1_TELLING_BYTES are those of version 1. */
bool version1_is_spoken(const char *start);

/* Queue what a coordinator sends before its AGENT_SETUP: an empty frame. That reads the same in
 * both byte orders, so an agent of version 1 takes it for a bad set-up and answers at once. Any
 * other size could leave it waiting for the rest. */
void version1_provoke(struct bytes *out);

/* Queue an agent's whole answer to a coordinator of version 1. */
void version1_refuse(struct bytes *out);

#endif
