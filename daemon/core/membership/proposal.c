/* Choosing the next view from a round's answers. */
#include "daemon/core/membership/proposal.h"

/* A node of level 2 refuses a larger view. */
enum {
    LEVEL_2_MEMBERS_MAX = 256,
    LEVEL_2_NODES_MAX = 512,
};

/* Take what a node says of itself, but not what only the ring decides. */
static void refresh(struct node_record *record, const struct node_record *said)
{
    struct node_record decided = *record;
    *record = *said;
    record->id = decided.id;
    record->rank = decided.rank;
    record->standing = decided.standing;
    record->since = decided.since;
    record->last_seen = 0;
}

/* Of the two ends of a broken link, the one more likely to be at fault. */
static unsigned worse_end(const struct view *view, const struct answer *answers, unsigned a,
                          unsigned b)
{
    if (answers[a].report.troubled_links != answers[b].report.troubled_links)
        return answers[a].report.troubled_links > answers[b].report.troubled_links ? a : b;
    if (view->nodes[a].since != view->nodes[b].since)
        return view->nodes[a].since > view->nodes[b].since ? a : b;
    return MAX(a, b);
}

/* Until `next` is sorted, its members have the positions that they had in the old view. */
static void judge_members(const struct membership *membership, struct view *next)
{
    const struct answer *answers = membership->round.answers;
    for (unsigned i = 0; i < next->member_count; i++) {
        struct node_record *node = &next->nodes[i];
        if (!answers[i].reported) {
            node->standing = STANDING_LOST;
            continue;
        }
        refresh(node, &answers[i].node);
        view_raise_floor(next, answers[i].report.kept);
        if (answers[i].report.wish != WISH_STAY)
            node->standing = STANDING_STOPPED;
        if (!answers[i].report.live)
            node->since = next->number;
    }
    for (unsigned i = 0; i < next->member_count; i++) {
        int peer = view_position(next, answers[i].report.unlinked); /* may be itself */
        if (next->nodes[i].standing == STANDING_MEMBER && peer >= 0)
            next->nodes[worse_end(next, answers, i, (unsigned)peer)].standing = STANDING_UNLINKED;
    }
}

/* A member that has restarted with a release too new for another waits outside, until that one has
 * been upgraded too. */
static void hold_back_upgraded(struct view *next)
{
    uint16_t level = view_common_levels(next).newest;
    for (unsigned i = 0; i < next->member_count; i++) {
        if (next->nodes[i].standing == STANDING_MEMBER && next->nodes[i].speaks.oldest > level)
            next->nodes[i].standing = STANDING_STOPPED;
    }
}

static bool evicted(const struct membership *membership, uint64_t id)
{
    for (unsigned i = 0; i < membership->eviction_count; i++) {
        if (membership->evictions[i] == id)
            return true;
    }
    return false;
}

/* Somebody must stay, or nobody could ever decide that the others are back. */
static unsigned keep_one(const struct membership *membership, struct view *next)
{
    unsigned members = 0;
    for (unsigned i = 0; i < next->member_count; i++) {
        if (evicted(membership, next->nodes[i].id))
            next->nodes[i].standing = STANDING_LOST;
        members += next->nodes[i].standing == STANDING_MEMBER;
    }
    if (members == 0)
        next->nodes[membership->position].standing = STANDING_MEMBER;
    return MAX(members, 1U);
}

/* The cut is the least that any staying member holds. Whatever was delivered anywhere was held by
 * all, so it lies within the cut; and nobody has to fetch anything. */
static void choose_cut(const struct membership *membership, struct view *next)
{
    const struct holding *least = NULL;
    for (unsigned i = 0; i < next->member_count; i++) {
        const struct answer *answer = &membership->round.answers[i];
        if (!answer->reported || !answer->report.live)
            continue;
        const struct holding *holding = &answer->report.holding;
        next->next_seq = MAX(next->next_seq, holding->next_seq);
        if (next->nodes[i].standing == STANDING_MEMBER && (!least || holding->bytes < least->bytes))
            least = holding;
    }
    next->cut_bytes = least ? least->bytes : 0;
    if (least)
        next->next_seq = least->next_seq;
}

static void drop_departed(const struct membership *membership, struct view *next)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < next->count; i++) {
        struct node_record *node = &next->nodes[i];
        bool goes = i < next->member_count && node->standing != STANDING_MEMBER;
        if (goes)
            node->last_seen = membership->host.date(membership->host.context);
        bool leaves = goes && membership->round.answers[i].report.wish == WISH_LEAVE;
        if (!leaves && !evicted(membership, node->id))
            next->nodes[kept++] = *node;
    }
    next->count = kept;
}

bool proposal_admits(const struct view *view, const struct node_record *node, enum refusal *refusal)
{
    const struct node_record *namesake = view_find_name(view, node->name);
    if (namesake && namesake->id != node->id) {
        *refusal = REFUSAL_NAME_TAKEN;
        return false;
    }
    struct levels common = view_common_levels(view);
    bool known = view_find(view, node->id);
    bool outgrows_level_2 =
        view->member_count >= LEVEL_2_MEMBERS_MAX || view->count + !known > LEVEL_2_NODES_MAX;
    common.oldest = MAX(common.oldest, outgrows_level_2 ? 3 : 0);
    if (MAX(node->speaks.oldest, common.oldest) > MIN(node->speaks.newest, common.newest)) {
        *refusal = REFUSAL_PROTOCOL;
        return false;
    }
    *refusal = REFUSAL_RING_FULL;
    return view->member_count < MEMBERS_MAX &&
           (known || (view->count < NODES_MAX && view->next_rank < INT32_MAX));
}

/* No more enter at once than stay, so that entrants who vanish do not take the majority along. */
static void admit_joiners(const struct membership *membership, struct view *next, unsigned most)
{
    for (unsigned i = 0; i < membership->joiner_count && most > 0; i++) {
        const struct node_record *joiner = &membership->joiners[i].node;
        enum refusal refusal;
        if (!proposal_admits(next, joiner, &refusal) || evicted(membership, joiner->id))
            continue;
        const struct node_record *known = view_find(next, joiner->id);
        if (!known && joiner->rank >= 0)
            continue; /* it had a rank, and has been forgotten since it asked */
        struct node_record *node = &next->nodes[known ? known - next->nodes : next->count++];
        if (!known)
            *node = (struct node_record){ .id = joiner->id, .rank = next->next_rank++ };
        refresh(node, joiner);
        node->standing = STANDING_MEMBER;
        node->since = next->number;
        view_sort(next);
        most--;
    }
}

/* Only if every member holds the new key, so that none is locked out; and only if all stay, so that
 * none takes it away. Returns whether it did. */
static bool replace_key(const struct membership *membership, struct view *next)
{
    const struct answer *answers = membership->round.answers;
    uint64_t key = answers[0].report.key;
    if (key == 0 || next->member_count != membership->saved.view->member_count)
        return false;
    for (unsigned i = 0; i < next->member_count; i++) {
        if (answers[i].report.key != key)
            return false;
    }
    next->key = key;
    next->key_since = next->number;
    return true;
}

struct view *proposal_build(const struct membership *membership)
{
    struct view *next = view_copy(membership->saved.view, membership->joiner_count);
    next->number++;
    judge_members(membership, next);
    hold_back_upgraded(next);
    unsigned staying = keep_one(membership, next);
    choose_cut(membership, next);
    drop_departed(membership, next);
    view_sort(next);
    if (!replace_key(membership, next))
        admit_joiners(membership, next, staying);
    next->protocol = view_common_levels(next).newest;
    return next;
}
