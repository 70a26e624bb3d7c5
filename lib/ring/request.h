/* Requests on the local socket, for ringd's own programs and libraries. Not installed. */
#ifndef RING_REQUEST_H
#define RING_REQUEST_H

#include "lib/ring/protocol.h"
#include "lib/ring/ring.h"

/* Send a request and wait for the answer. On success *reply, unless `reply` is
 * NULL, is a new reference. An answer {"error": TEXT} is RING_EFAILED, with TEXT in
 * ring_error_text(). */
int ring_request(struct ring_client *client, const struct request *request, int timeout_ms,
                 json_t **reply);

/* The same, for an answer that comes with exactly `fd_count` descriptors, which the caller owns. */
int ring_request_fds(struct ring_client *client, const struct request *request, int timeout_ms,
                     json_t **reply, int *fds, size_t fd_count);

/* Whether a request's failure came of the daemon's or the ring's absence, and may pass. */
bool ring_failure_may_pass(const struct ring_client *client, int result);

/* From now on, repeat a request whose failure may pass, for about this long or RING_FOREVER. 0
 * ends that. Requests must bear repeating, and the client must neither send nor subscribe. */
void ring_set_patience(struct ring_client *client, int patience_ms);

/* Connect anew, under the same descriptor. */
int ring_reconnect(struct ring_client *client);

/* Whether the ring has a node of this rank, as a member or absent. */
bool ring_members_know(const struct ring_members *members, int rank);

/* How many nodes belong to the ring, but are out of it. */
size_t ring_members_absent(const struct ring_members *members);

/* The members, followed by those. It borrows from them. */
struct ring_members ring_members_all(const struct ring_members *members);

/* The member of this rank, or NULL. */
const struct ring_member *ring_members_find(const struct ring_members *members, int rank);

/* Let this process use the connections that a daemon keeps for control. Call it before any other
 * thread runs. */
void ring_claim_control(void);

/* From any thread: make the client's present and later requests return RING_ECLOSED. */
void ring_interrupt(struct ring_client *client);

/* The path that the client connected to, and the connection. */
const char *ring_socket_path(const struct ring_client *client);
int ring_socket_fd(const struct ring_client *client);

#endif
