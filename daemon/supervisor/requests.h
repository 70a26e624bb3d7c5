/* What a local client can ask for. */
#ifndef DAEMON_SUPERVISOR_REQUESTS_H
#define DAEMON_SUPERVISOR_REQUESTS_H

#include "daemon/clients/local.h"

void requests_serve(struct node *node, struct local_client *client, json_t *request);

/* Release whatever a client's requests gave it. */
void requests_client_gone(struct node *node, struct local_client *client);

#endif
