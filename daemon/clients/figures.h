/* Answering questions for this node's figures. lib/ring/figures.h has the format. */
#ifndef DAEMON_CLIENTS_FIGURES_H
#define DAEMON_CLIENTS_FIGURES_H

#include "daemon/clients/own_client.h"

/* Takes any event, and ignores all but those questions. */
void figures_hear(struct own_client *client, uint64_t session, const struct ring_event *event);

#endif
