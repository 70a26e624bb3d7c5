/* Carrying out the making of a link: its keys and pass, the two messages, and the engine's command.
 * The core decides when (core/membership/links.h). */
#ifndef DAEMON_CLUSTER_LINK_SETUP_H
#define DAEMON_CLUSTER_LINK_SETUP_H

#include "daemon/cluster/engine_process.h"
#include "daemon/cluster/peers.h"

enum {
    PORT_NAME_SIZE = 256,
};

/* The owner sets the first three. */
struct link_setup {
    struct links *links;
    struct peers *peers;
    struct engine_process *engine;

    struct engine_command command; /* that the engine is carrying out */
    struct link_port {
        struct link_name link;
        char name[PORT_NAME_SIZE];
    } ports[SIDE_COUNT]; /* through which the links in use were made, for people */
};

struct link_host link_setup_host(struct link_setup *setup);

void link_setup_hear_request(struct link_setup *setup, uint64_t from, json_t *message);
void link_setup_hear_offer(struct link_setup *setup, uint64_t from, json_t *message);

/* The engine has made the link, has failed to, or has died: wipe the keys, and void the pass. */
void link_setup_end(struct link_setup *setup);

/* The MPI port through which a link in use was made. */
const char *link_setup_port(const struct link_setup *setup, struct link_name link);

#endif
