/* A view: who is in the ring, and every node that may come back. It is the whole of what members
 * agree on, so a node that is any number of views behind catches up with one message. */
#ifndef DAEMON_CORE_VIEW_H
#define DAEMON_CORE_VIEW_H

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/bounds.h"

enum {
    NODE_NAME_SIZE = 64,
    NODE_ADDRESS_SIZE = 64,
    NODE_VERSION_SIZE = 24,
    ANCESTORS_MAX = 16,
};

/* The levels of all that passes between machines. docs/protocol.md says what each brought, and the
 * rules for adding one. */
enum {
    PROTOCOL_OLDEST = 2,
    PROTOCOL_NEWEST = 4,
    PROTOCOL_UNRECORDED = 2, /* of a node or a view that does not say */
};

/* The levels that a daemon can speak, both ends included. */
struct levels {
    uint16_t oldest;
    uint16_t newest;
};

enum standing {
    STANDING_MEMBER,
    STANDING_STOPPED,  /* stepped out in order */
    STANDING_LOST,     /* stopped answering */
    STANDING_UNLINKED, /* answered, but its MPI link to a neighbour stayed broken */
    STANDING_COUNT,
};

/* Ids are random and never 0. */
struct node_record {
    uint64_t id; /* of a state directory */
    int32_t rank;
    enum standing standing;
    uint64_t incarnation; /* counts starts of the daemon */
    uint64_t session;     /* tells apart two daemons that claim one incarnation */
    uint64_t engine;      /* of its present engine process */
    uint64_t since;       /* the view in which it last entered, with no messages from before */
    int64_t last_seen;    /* of an absent node, in seconds since 1970 */
    bool engine_failed;   /* again and again, which is why it is STANDING_UNLINKED */
    struct levels speaks;
    char name[NODE_NAME_SIZE];
    char address[NODE_ADDRESS_SIZE];
    char version[NODE_VERSION_SIZE];
};

/* A ring that this one was forced out of, and the view at which that happened. */
struct ancestor {
    uint64_t ring;
    uint64_t number;
};

/* How far a copy of the registry has come. */
struct registry_position {
    uint64_t view; /* in which it was last the ring's */
    uint64_t revision;
};

static inline bool position_before(struct registry_position a, struct registry_position b)
{
    return a.view != b.view ? a.view < b.view : a.revision < b.revision;
}

/* Of a damaged copy, which may have had anything. */
#define POSITION_UNKNOWN ((struct registry_position){ INT64_MAX, 0 })

/* Shared by reference, and never changed once it is shared. */
struct view {
    unsigned references;
    uint64_t digest; /* 0 until codec_digest() is asked for it */
    uint64_t ring;
    uint64_t number;
    uint64_t cut_bytes; /* how much of the previous view's traffic is delivered */
    uint64_t next_seq;  /* of this view's first type-A message */
    int32_t next_rank;
    uint16_t protocol;              /* the newest level that every member speaks */
    struct registry_position floor; /* no confirmed change to the registry lies beyond it */
    uint64_t key;                   /* the id of the ring's key; 0 if that was never replaced */
    uint64_t key_since;             /* the view that replaced it */
    unsigned ancestor_count;
    struct ancestor ancestors[ANCESTORS_MAX]; /* the latest first */
    unsigned member_count;
    unsigned count;
    struct node_record nodes[]; /* members by rank, then absent nodes by rank */
};

/* A copy of `from`, or an empty view for NULL, with room for `extra` more nodes. */
struct view *view_copy(const struct view *from, unsigned extra);

/* Restore the order of `nodes`, and count the members. */
void view_sort(struct view *view);

/* Make *slot refer to `view`, releasing what it did refer to. Either may be NULL. */
void view_assign(struct view **slot, struct view *view);
void view_release(struct view *view);

/* A member or absent node, or NULL. Names match in any letter case. To find a rank is quick, and
 * needs the nodes in their order. */
const struct node_record *view_find(const struct view *view, uint64_t id);
const struct node_record *view_find_rank(const struct view *view, int32_t rank);
const struct node_record *view_find_name(const struct view *view, const char *name);

/* A node's place among the members, or -1. */
int view_position(const struct view *view, uint64_t id);
int view_position_of_rank(const struct view *view, int32_t rank);

/* The member next to `rank`, whether or not that is a member's. */
const struct node_record *view_neighbour(const struct view *view, int32_t rank, enum side side);

/* The levels that every member speaks; `oldest` is above `newest` if there is none. */
struct levels view_common_levels(const struct view *view);

/* A majority, or an exact half that has the lowest rank. Any two such sets share a member. */
bool view_quorum(const struct view *view, unsigned votes, bool lowest_voted);

/* While it is being made. No copy from an earlier view reaches the floor of an unknown position. */
void view_raise_floor(struct view *view, struct registry_position kept);

/* Whether `view` belongs to a ring that was forced out of `old`'s, no earlier than `old`. */
bool view_succeeds(const struct view *view, const struct view *old);

const char *standing_name(enum standing standing);

bool node_has_ipv6(const struct node_record *node);

/* Letters, digits, '.', '-' and '_'; not a number, "left" or "right", which name nodes already. */
bool node_name_valid(const char *name);

#endif
