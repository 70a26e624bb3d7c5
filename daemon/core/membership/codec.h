/* Views and membership messages as JSON, for control connections and the state file. Decoders
 * ignore fields that they do not know, so that a later release can add some. */
#ifndef DAEMON_CORE_MEMBERSHIP_CODEC_H
#define DAEMON_CORE_MEMBERSHIP_CODEC_H

#include <jansson.h>

#include "daemon/core/membership/message.h"

json_t *codec_from_view(const struct view *view);
json_t *codec_from_message(const struct message *message);

/* Returns NULL unless `json` is a well-formed view. */
struct view *codec_to_view(json_t *json);

/* Returns false unless `json` is a well-formed message. Release message->view afterwards. */
bool codec_to_message(json_t *json, struct message *message);

#endif
