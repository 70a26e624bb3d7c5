/* Which paths to other nodes are checked for large packets (net/path_check.h), and when: before
 * this node enters the ring, for each new link, while it has no quorum, and when a peer's own check
 * fails. One that drops them is checked until it no longer does. A sound, idle ring checks none. */
#ifndef DAEMON_CLUSTER_PEER_PATHS_H
#define DAEMON_CLUSTER_PEER_PATHS_H

#include "daemon/cluster/peers.h"
#include "daemon/core/membership/links.h"
#include "daemon/net/path_check.h"

enum {
    PEER_PATHS_MAX = 16,
};

struct peer_path {
    struct peer_paths *paths;
    uint64_t peer; /* 0 if the entry is free */
    char name[NODE_NAME_SIZE];
    struct path_check check;
    bool drops;  /* by the latest verdict */
    bool wanted; /* somebody waits for it to pass */
    uint64_t expires_ms;
};

struct peer_paths {
    /* Set by the owner. */
    struct peers *peers;
    const struct links *links;
    void (*passed)(void *context); /* one for which peer_paths_passed() said no */
    void *context;

    struct peer_path list[PEER_PATHS_MAX];
    struct link_name checked[SIDE_COUNT];
};

/* Whether a recent check of the path to a node has found no fault. One is begun if there
 * is none. */
bool peer_paths_passed(struct peer_paths *paths, const struct node_record *peer);

/* Answer another node's check. */
void peer_paths_serve(struct peer_paths *paths, struct connection *connection);

void peer_paths_tick(struct peer_paths *paths, uint64_t now_ms);
void peer_paths_warn(const struct peer_paths *paths, json_t *warnings);
void peer_paths_close(struct peer_paths *paths);

#endif
