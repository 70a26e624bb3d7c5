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

/* view, key: a next key, for the members of that view */
#define MESSAGE_KEY_OFFER "key-offer"
/* id: has the receiver only that key by now? */
#define MESSAGE_KEY_QUERY "key-query"
/* id; only, in answer to a query; failure, if it cannot hold what it was offered */
#define MESSAGE_KEY_ANSWER "key-answer"

#endif
