/* Replacing the ring's key, on request. */
#ifndef DAEMON_SUPERVISOR_REKEYING_H
#define DAEMON_SUPERVISOR_REKEYING_H

#include "daemon/clients/local.h"
#include "daemon/cluster/rekey.h"

/* It goes on if the client does not wait. */
void rekeying_serve(struct rekey *rekey, struct local_client *client);

#endif
