/* What the members have said of their copies. */
#include "daemon/core/registry/tally.h"

static bool quorum_says(const struct member_say *said, const struct view *view,
                        bool (*says)(const struct member_say *member, uint64_t number),
                        uint64_t number)
{
    unsigned count = 0;
    for (unsigned i = 0; i < view->member_count; i++)
        count += says(&said[i], number);
    return view_quorum(view, count, says(&said[0], number));
}

static bool has_saved(const struct member_say *member, uint64_t revision)
{
    return member->saved >= revision;
}

uint64_t tally_confirmed(const struct member_say *said, const struct view *view, uint64_t known)
{
    uint64_t unconfirmed = UINT64_MAX;
    for (unsigned i = 0; i < view->member_count; i++) {
        if (said[i].saved <= known || said[i].saved >= unconfirmed)
            continue;
        if (quorum_says(said, view, has_saved, said[i].saved))
            known = said[i].saved;
        else
            unconfirmed = said[i].saved;
    }
    return known;
}

static bool can_save(const struct member_say *member, uint64_t unused)
{
    (void)unused;
    return !member->cannot_save;
}

bool tally_quorum_can_save(const struct member_say *said, const struct view *view)
{
    return quorum_says(said, view, can_save, 0);
}

bool tally_stayers_keep(const struct member_say *said, const struct view *view, uint64_t revision)
{
    unsigned stayers = 0, keepers = 0;
    for (unsigned i = 0; i < view->member_count; i++) {
        stayers += !said[i].leaves;
        keepers += !said[i].leaves && has_saved(&said[i], revision);
    }
    return 2 * keepers >= stayers;
}

static bool has_digest(const struct member_say *member, uint64_t digest)
{
    return member->digest == digest;
}

bool tally_quorum_has(const struct member_say *said, const struct view *view, uint64_t digest)
{
    return quorum_says(said, view, has_digest, digest);
}
