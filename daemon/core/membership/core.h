/* All that a node decides about its place in the ring: membership, links, its engine, and leaving.
 *
 * The supervisor and the simulator are its two hosts. A host may read every field, and changes
 * none: it reports events, here or to the part that they concern, and is called back to act.
 * Callbacks finish their work before they return, and do not call back in. */
#ifndef DAEMON_CORE_MEMBERSHIP_CORE_H
#define DAEMON_CORE_MEMBERSHIP_CORE_H

#include "daemon/core/membership/departure.h"
#include "daemon/core/membership/links.h"

struct traffic_host {
    void *context;
    /* Carry the traffic into a new view, over these links. */
    void (*install)(void *context, const struct handover *handover,
                    const struct link_name links[SIDE_COUNT]);
    /* What need not hold up the making of the view's links. */
    void (*installed)(void *context, const struct handover *handover);
    /* There is no quorum: settle every send, and refuse new ones until the next view. */
    void (*sweep)(void *context);
};

struct core_hosts {
    struct membership_host membership;
    struct traffic_host traffic;
    struct engine_host engine;
    struct link_host links;
    struct departure_host departure;
};

/* Its parts point at each other, so it must not be moved. */
struct core {
    struct membership membership;
    struct engine_watch engine;
    struct links links;
    struct departure departure;
    struct traffic_host traffic;
    uint64_t ring_to_found;
    uint64_t watched_ms;
};

/* Takes over `saved`'s references. The host starts the first engine, whose id is in `self`. */
void core_init(struct core *core, const struct core_hosts *hosts, struct membership_timing timing,
               const struct node_record *self, struct saved_state saved, uint64_t now_ms);
void core_close(struct core *core);

/* Take part in the protocol. Unless `ring_to_found` is 0, found a ring with that id as soon as the
 * engine is ready. */
void core_start(struct core *core, uint64_t now_ms, uint64_t ring_to_found);

/* Time has passed. Call it by core_deadline_ms(), which any event may bring forward.
 *
 * About once a heartbeat it returns the time since it last did so, and otherwise 0. That leaves out
 * time for which this process was itself held up, and so suits any deadline for others. */
uint64_t core_tick(struct core *core, uint64_t now_ms);
uint64_t core_deadline_ms(const struct core *core);

enum engine_report_type {
    REPORT_READY, /* `text` is the address at which libfabric listens */
    REPORT_LINKED,
    REPORT_LINK_FAILED, /* `text` says why */
    REPORT_LINK_DEAD,   /* likewise */
    REPORT_FORMED,      /* all links of `view` work */
    REPORT_DRAINED,     /* nothing is under way in `view` */
};

struct engine_report {
    enum engine_report_type type;
    uint64_t view;
    struct link_name link;
    char text[256];
};

void core_hear_engine(struct core *core, uint64_t now_ms, const struct engine_report *report);

/* Returns false if no engine has ever worked here, and so the daemon must exit. */
bool core_engine_died(struct core *core, uint64_t now_ms, enum engine_death death);

/* The node has another address, which only a new engine can use. */
void core_move(struct core *core, const char *address);

#endif
