/* Membership messages as JSON, for control connections. Readers ignore fields that they do not
 * know, so that a later release can add some. */
#ifndef DAEMON_CORE_MEMBERSHIP_CODEC_H
#define DAEMON_CORE_MEMBERSHIP_CODEC_H

#include "daemon/core/membership/message.h"
#include "daemon/core/membership/view_codec.h"

/* It remembers the last view that it wrote, whole and as a difference, so one that goes to many is
 * encoded once. All zeros is a new one. */
struct encoder {
    struct bytes text;
    struct encoded_view {
        uint64_t digest;
        uint64_t base_digest;
        struct bytes text;
    } whole, difference;
};

/* The result lasts until the next call. */
const struct bytes *codec_write_message(struct encoder *encoder, const struct message *message);
void codec_close(struct encoder *encoder);

/* Returns false unless `json` is a well-formed message, of use to a node whose view is `own`, which
 * may be NULL. Release message->view afterwards. */
bool codec_read_message(const json_t *json, struct view *own, struct message *message);

#endif
