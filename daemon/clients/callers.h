/* Who a client is. The kernel gives its ids, and a thread looks up its name, since a directory
 * service may take long. */
#ifndef DAEMON_CLIENTS_CALLERS_H
#define DAEMON_CLIENTS_CALLERS_H

#include "daemon/clients/local.h"

/* All zeros may be closed. */
struct callers {
    sd_event_source *bell; /* wakes the loop when a name is known */
    LIST_HEAD(, caller) known;
};

void callers_open(struct callers *callers, sd_event *loop);
void callers_close(struct callers *callers);

/* Set client->name, to "" if its user has none. Returns false to be asked again after a later
 * event. */
bool callers_name(struct callers *callers, struct local_client *client);

/* Whether it was in a group when it connected. */
bool callers_is_in_group(const struct local_client *client, gid_t group);

#endif
