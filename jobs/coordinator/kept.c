/* What a job has kept for its next attempt. */
#include "jobs/coordinator/kept.h"

#include "lib/base/alloc.h"
#include "lib/base/date.h"
#include "lib/base/escape.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    TIME_STEP_S = 5, /* by which the time in the record may lag */
};

/* Nodes that share a directory all see the same file closed, but only its writer's knows why. */
static bool is_unfinished(const json_t *answers, const char *name)
{
    size_t i;
    const json_t *answer;
    json_array_foreach (answers, i, answer) {
        if (json_object_get(json_object_get(answer, "unfinished"), name) != NULL)
            return true;
    }
    return false;
}

/* A name stands for one file in the whole job, and the latest version wins. */
static void apply_offers(json_t *files, const json_t *answers, bool removals)
{
    size_t i;
    const char *name;
    json_t *answer, *entry;
    json_array_foreach (answers, i, answer) {
        json_object_foreach (json_object_get(answer, "files"), name, entry) {
            const json_t *before = json_object_get(files, name);
            if (removals && json_is_null(entry))
                json_object_del(files, name);
            else if (!removals && !is_unfinished(answers, name) &&
                     strcmp(text_at(entry, "piece"), text_at(before, "piece")) > 0 &&
                     (before != NULL || json_object_size(files) < PIECE_FILES_MAX))
                json_object_set(files, name, entry);
        }
    }
}

json_t *kept_with_offers(json_t *kept, const json_t *answers)
{
    json_t *next = must(json_copy(kept)), *before = json_object_get(kept, "files"), *answer;
    json_t *files = must(before != NULL ? json_copy(before) : json_object());
    apply_offers(files, answers, true);
    apply_offers(files, answers, false);
    if (json_object_size(files) > 0 && !json_equal(files, before))
        json_object_set(next, "files", files);
    json_decref(files);
    size_t i;
    json_array_foreach (answers, i, answer) {
        json_t *save = json_object_get(answer, "save");
        if (number_at(save, "version") > number_at(json_object_get(next, "save"), "version"))
            json_object_set(next, "save", save);
    }
    return next;
}

json_t *kept_confirm(json_t *proposed)
{
    json_t *kept = must(json_copy(proposed));
    json_object_update_new(kept, json_pack("{sI sI}", "serial", number_at(kept, "serial") + 1,
                                           "time", (json_int_t)time(NULL)));
    return kept;
}

json_t *kept_list_pieces(const json_t *kept)
{
    json_t *pieces = must(json_object()), *entry;
    const json_t *save = json_object_get(kept, "save");
    for (uint32_t rank = 0; rank < unsigned_at(save, "pieces"); rank++)
        json_object_set_new(pieces, piece_id(PIECE_SAVE, unsigned_at(save, "version"), rank).text,
                            json_true());
    const char *name;
    json_object_foreach (json_object_get(kept, "files"), name, entry)
        json_object_set_new(pieces, text_at(entry, "piece"), json_true());
    return pieces;
}

size_t kept_count_copies(const json_t *kept, const json_t *before, const json_t *holders)
{
    json_t *pieces = kept_list_pieces(kept), *old = kept_list_pieces(before), *item;
    size_t fewest = 2;
    const char *id;
    json_object_foreach (pieces, id, item) {
        if (json_object_get(old, id) == NULL)
            fewest = MIN(fewest, json_array_size(json_object_get(holders, id)));
    }
    json_decref(old);
    json_decref(pieces);
    return fewest;
}

int kept_check(const json_t *kept, const json_t *holders, struct error *error)
{
    const json_t *save = json_object_get(kept, "save");
    for (uint32_t rank = 0; rank < unsigned_at(save, "pieces"); rank++) {
        struct piece_id id = piece_id(PIECE_SAVE, unsigned_at(save, "version"), rank);
        if (json_object_get(holders, id.text) == NULL)
            return error_set(error, "both copies of piece %" PRIu32 " of its save were lost", rank);
    }
    const char *name;
    json_t *entry;
    json_object_foreach (json_object_get(kept, "files"), name, entry) {
        if (json_object_get(holders, text_at(entry, "piece")) != NULL)
            continue;
        char *path = must(strdup(name));
        escape_undo(path);
        error_set(error, "both copies of its checkpoint %.800s were lost", path);
        free(path);
        return -1;
    }
    return 0;
}

bool kept_summarize(const json_t *kept, size_t copies, json_t *record)
{
    if (number_at(kept, "serial") == 0)
        return false;
    json_t *before = json_object_get(record, "kept");
    time_t when = (time_t)number_at(kept, "time");
    bool is_recent = before != NULL && when < date_from_text(text_at(before, "time")) + TIME_STEP_S;
    json_t *summary = must(json_pack(
        "{sI sI sI so}", "pieces", number_at(json_object_get(kept, "save"), "pieces"), "files",
        (json_int_t)json_object_size(json_object_get(kept, "files")), "copies", (json_int_t)copies,
        "time", is_recent ? json_incref(json_object_get(before, "time")) : date_to_json(when)));
    bool is_news = !json_equal(summary, before);
    json_object_set_new(record, "kept", summary);
    return is_news;
}
