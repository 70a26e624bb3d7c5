/* The control messages that are not the membership protocol's own (core/membership/codec.c). Each
 * is a JSON object with a "type". A node ignores a type, or a field, that it does not know. */
#ifndef DAEMON_CLUSTER_MESSAGES_H
#define DAEMON_CLUSTER_MESSAGES_H

/* rank, born: the sender's rank, and the view that made the two neighbours */
#define MESSAGE_LINK_REQUEST "knock"
/* born, port, keys, pass */
#define MESSAGE_LINK_OFFER "enter"

/* mpi: an address of the sender's, which the receiver is to dial */
#define MESSAGE_PORT_CHECK "trial"
/* failure, unless it got through; mpi, its own; moves, if it would change address for the asker */
#define MESSAGE_PORT_RESULT "verdict"

#endif
