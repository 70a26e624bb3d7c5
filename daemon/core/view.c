/* A view: who is in the ring, and every node that may come back. */
#include "daemon/core/view.h"

#include <string.h>
#include <strings.h>

#include "lib/base/alloc.h"
#include "lib/base/util.h"

struct view *view_copy(const struct view *from, unsigned extra)
{
    size_t used = sizeof *from + (from ? from->count : 0) * sizeof(struct node_record);
    struct view *view = must(calloc(1, used + extra * sizeof(struct node_record)));
    if (from)
        memcpy(view, from, used);
    view->references = 1;
    view->digest = 0;
    return view;
}

static int compare_nodes(const void *first, const void *second)
{
    const struct node_record *a = first;
    const struct node_record *b = second;
    int absent = (a->standing != STANDING_MEMBER) - (b->standing != STANDING_MEMBER);
    return absent != 0 ? absent : (a->rank > b->rank) - (a->rank < b->rank);
}

void view_sort(struct view *view)
{
    qsort(view->nodes, view->count, sizeof view->nodes[0], compare_nodes);
    view->member_count = 0;
    for (unsigned i = 0; i < view->count; i++)
        view->member_count += view->nodes[i].standing == STANDING_MEMBER;
}

void view_assign(struct view **slot, struct view *view)
{
    if (view)
        view->references++;
    view_release(*slot);
    *slot = view;
}

void view_release(struct view *view)
{
    if (view && --view->references == 0)
        free(view);
}

const struct node_record *view_find(const struct view *view, uint64_t id)
{
    for (unsigned i = 0; id != 0 && i < view->count; i++) {
        if (view->nodes[i].id == id)
            return &view->nodes[i];
    }
    return NULL;
}

/* The first place from `low` up to `high` whose rank is not below `rank`. */
static unsigned place_of(const struct view *view, int32_t rank, unsigned low, unsigned high)
{
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (view->nodes[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct node_record *view_find_rank(const struct view *view, int32_t rank)
{
    unsigned place = place_of(view, rank, 0, view->member_count);
    if (place == view->member_count || view->nodes[place].rank != rank)
        place = place_of(view, rank, view->member_count, view->count);
    return place < view->count && view->nodes[place].rank == rank ? &view->nodes[place] : NULL;
}

const struct node_record *view_find_name(const struct view *view, const char *name)
{
    for (unsigned i = 0; i < view->count; i++) {
        if (strcasecmp(view->nodes[i].name, name) == 0)
            return &view->nodes[i];
    }
    return NULL;
}

static int position_of(const struct view *view, const struct node_record *node)
{
    return node && node->standing == STANDING_MEMBER ? (int)(node - view->nodes) : -1;
}

int view_position(const struct view *view, uint64_t id)
{
    return position_of(view, view_find(view, id));
}

int view_position_of_rank(const struct view *view, int32_t rank)
{
    return position_of(view, view_find_rank(view, rank));
}

const struct node_record *view_neighbour(const struct view *view, int32_t rank, enum side side)
{
    unsigned count = view->member_count;
    unsigned below = place_of(view, rank, 0, count);
    bool is_member = below < count && view->nodes[below].rank == rank;
    if (side == SIDE_RIGHT && !is_member)
        return &view->nodes[below < count ? below : 0];
    return &view->nodes[ring_neighbour(count, below, side)];
}

struct levels view_common_levels(const struct view *view)
{
    struct levels common = { 0, UINT16_MAX };
    for (unsigned i = 0; i < view->count; i++) {
        if (view->nodes[i].standing == STANDING_MEMBER) {
            common.oldest = MAX(common.oldest, view->nodes[i].speaks.oldest);
            common.newest = MIN(common.newest, view->nodes[i].speaks.newest);
        }
    }
    return common;
}

void view_raise_floor(struct view *view, struct registry_position kept)
{
    if (kept.view > view->number)
        kept = (struct registry_position){ view->number, 0 };
    if (position_before(view->floor, kept))
        view->floor = kept;
}

bool view_quorum(const struct view *view, unsigned votes, bool lowest_voted)
{
    return 2 * votes > view->member_count || (2 * votes == view->member_count && lowest_voted);
}

bool view_succeeds(const struct view *view, const struct view *old)
{
    for (unsigned i = 0; i < view->ancestor_count; i++) {
        if (view->ancestors[i].ring == old->ring)
            return old->number <= view->ancestors[i].number;
    }
    return false;
}

const char *standing_name(enum standing standing)
{
    static const char *const names[STANDING_COUNT] = { "member", "stopped", "lost", "unlinked" };
    return names[standing];
}

bool node_has_ipv6(const struct node_record *node)
{
    return node->address[0] == '[';
}

bool node_name_valid(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(name);
    return length < NODE_NAME_SIZE && strspn(name, allowed) == length && name[0] != '-' &&
           strspn(name, "0123456789-") != length && strcasecmp(name, "left") != 0 &&
           strcasecmp(name, "right") != 0;
}
