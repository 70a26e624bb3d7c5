/* The control port: listening, and bounding the strangers who have yet to authenticate. */
#ifndef DAEMON_NET_CONTROL_PORT_H
#define DAEMON_NET_CONTROL_PORT_H

#include "daemon/net/connection.h"

/* Listen at ADDRESS[:PORT], which becomes the endpoint's `bound`. Returns the event source, which
 * the caller releases to stop; or NULL with an error. If `patient`, the address may be one that
 * the machine does not have yet. */
sd_event_source *control_port_open(struct endpoint *endpoint, const char *listen_at, bool patient,
                                   struct error *error);

#endif
