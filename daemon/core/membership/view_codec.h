/* Views as JSON, for messages and the state file: whole, or as the difference from another. Fields
 * are written in order of their names, so one view has one text. Readers ignore fields that they do
 * not know, so that a later release can add some. */
#ifndef DAEMON_CORE_MEMBERSHIP_VIEW_CODEC_H
#define DAEMON_CORE_MEMBERSHIP_VIEW_CODEC_H

#include <jansson.h>

#include "daemon/core/view.h"
#include "lib/base/bytes.h"

/* Counters that are added to must stay clear of the end of JSON's integers. */
#define COUNTER_MAX ((uint64_t)1 << 62)

/* Names all that a view says, which its number does not: a node of another release drops the fields
 * that it does not know from a view that it passes on. Never 0. The view must be complete. */
uint64_t codec_digest(struct view *view);

/* These add to an open object, or begin a text, as in writer.h. With a `base`, only the nodes that
 * differ from its own are written. */
void codec_write_view(struct bytes *text, const char *field, const struct view *view,
                      struct view *base);
void codec_write_node(struct bytes *text, const char *field, const struct node_record *node);
void codec_write_position(struct bytes *text, struct registry_position position);

/* Returns NULL unless `json` is a well-formed view; or, with a `base`, a difference from that. */
struct view *codec_read_view(const json_t *json, struct view *base);

/* Returns false unless `json` is a well-formed node. */
bool codec_read_node(const json_t *json, struct node_record *node);
struct registry_position codec_read_position(const json_t *object);

#endif
