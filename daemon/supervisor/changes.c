/* What each new view changed, in words. */
#include "daemon/supervisor/changes.h"

#include "daemon/log.h"
#include "lib/base/date.h"
#include "lib/base/error.h"

enum {
    CHANGES_KEPT = 20,
};

static const char *what_happened(const struct view *view, const struct node_record *before,
                                 const struct node_record *now)
{
    static const char *const absences[STANDING_COUNT] = {
        [STANDING_STOPPED] = "stopped",
        [STANDING_LOST] = "was lost",
        [STANDING_UNLINKED] = "could not keep its MPI links",
    };
    if (now->standing != STANDING_MEMBER)
        return before && before->standing == STANDING_MEMBER ? absences[now->standing] : NULL;
    if (!before)
        return "joined";
    if (now->since == view->number || before->standing != STANDING_MEMBER)
        return "returned";
    return before->engine != now->engine ? "replaced its engine" : NULL;
}

static void describe_change(const struct handover *handover, struct error *words)
{
    const struct view *old = handover->previous;
    const struct view *view = handover->view;
    words->text[0] = '\0';
    for (unsigned i = 0; i < view->count; i++) {
        const struct node_record *now = &view->nodes[i];
        const char *event = what_happened(view, old ? view_find_rank(old, now->rank) : NULL, now);
        if (event && (old || now->since == view->number))
            error_append(words, "%s%s %s", words->text[0] ? ", " : "", now->name,
                         view->number == 1 ? "founded the ring" : event);
    }
    for (unsigned i = 0; old && i < old->count; i++) {
        if (!view_find_rank(view, old->nodes[i].rank))
            error_append(words, "%s%s left or was evicted", words->text[0] ? ", " : "",
                         old->nodes[i].name);
    }
    if (words->text[0] == '\0')
        error_append(words, "the same members went on");
    if (view->key_since == view->number)
        error_append(words, ", with a new key");
    if (old && old->protocol != view->protocol)
        error_append(words, "; the protocol level is now %u", view->protocol);
}

void changes_note(json_t *changes, const struct handover *handover)
{
    const struct view *view = handover->view;
    struct error words;
    describe_change(handover, &words);
    log_say(LOG_INFO, "view %ju, of %u: %s", (uintmax_t)view->number, view->member_count,
            words.text);
    if (json_array_size(changes) == CHANGES_KEPT)
        json_array_remove(changes, 0);
    json_array_append_new(changes, json_pack("{s:I, s:o, s:s}", "view", view->number, "time",
                                             date_to_json(time(NULL)), "reason", words.text));
}
