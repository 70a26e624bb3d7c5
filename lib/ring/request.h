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

/* Let this process use the connections that a daemon keeps for control. Call it before any other
 * thread runs. */
void ring_claim_control(void);

/* From any thread: make the client's present and later requests return RING_ECLOSED. */
void ring_interrupt(struct ring_client *client);

/* The path that the client connected to, and the connection. */
const char *ring_socket_path(const struct ring_client *client);
int ring_socket_fd(const struct ring_client *client);

#endif
