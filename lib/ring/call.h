/* Requests that can be left pending and taken up again, and the bytes that they carry. */
#ifndef RING_CALL_H
#define RING_CALL_H

#include "lib/ring/client.h"

enum {
    CALL_CHANGES = 1, /* without an answer, its outcome is unknown */
    CALL_WAITS = 2,   /* it stays pending after any timeout, since a late answer is as good */
};

/* As ring_request(), but go on with the pending request if this is the same. */
int ring_call(struct ring_client *client, const struct request *request, unsigned flags,
              int timeout_ms, json_t **reply);
bool ring_call_is_pending(const struct ring_client *client, const struct request *request);
void ring_call_clear(struct call *call);

/* Spell a key, name or note of at least `least` bytes, as text to free(). NULL on failure. */
int ring_escape_key(const char *what, struct ring_bytes key, size_t least, char **text);

/* The bytes that a field spells. It is overwritten with them, so read it only once. */
struct ring_bytes ring_take_bytes(json_t *object, const char *field);

#endif
