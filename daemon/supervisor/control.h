/* The control port as the supervisor uses it: which part serves each service, and which hears each
 * control message. */
#ifndef DAEMON_SUPERVISOR_CONTROL_H
#define DAEMON_SUPERVISOR_CONTROL_H

#include "daemon/supervisor/supervisor.h"

/* Listen, choose the address to advertise, and join up the parts that talk to other nodes. `self`
 * has yet to get that address. `peer` is some node that this one must reach, or NULL. If
 * `patient`, an address or interface that is missing is waited for. */
int control_open(struct supervisor *supervisor, struct node_record *self,
                 const struct address *peer, bool patient, struct error *error);

/* May follow a control_open() that failed, or none. */
void control_close(struct supervisor *supervisor);

/* Call the first after each event, and the second each beat. */
void control_step(struct supervisor *supervisor);
void control_tick(struct supervisor *supervisor, uint64_t now_ms);

/* Add the node's trouble with its network and its resources. */
void control_warn(const struct supervisor *supervisor, json_t *warnings);

#endif
