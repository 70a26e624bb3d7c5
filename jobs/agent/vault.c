/* A site's part in keeping saves and checkpoints. */
#include "jobs/agent/vault.h"

#include <errno.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"

enum {
    GATHER_AGAIN_MS = 2000, /* after a file could not be copied */
};

/* Takes the reference to `value`, which may be NULL. */
static void replace(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = value;
}

static void ask_for_call(const struct vault *vault)
{
    vault->hooks.send(vault->hooks.context, FRAME(AGENT_NEWS));
}

static json_t *describe_failure(const struct error *error)
{
    return json_pack("{so}", "error", utf8_json_string(error->text));
}

/* The porter's two errands. */

static json_t *copy_files(void *context)
{
    const struct vault *vault = context;
    json_t *files = must(json_object()), *change, *entry;
    const char *name;
    struct error error;
    bool any = false;
    json_object_foreach (vault->gathered, name, change) {
        const json_t *kept = json_object_get(json_object_get(vault->kept, "files"), name);
        uint64_t version =
            piece_next_version(vault->started, piece_version_of(text_at(kept, "piece")));
        if (lookout_is_removal(change))
            entry = json_null();
        else if (shelf_take_file(&vault->shelf, name, version, &entry, &error) < 0)
            return describe_failure(&error);
        json_object_set_new(files, name, entry);
        any |= json_is_object(entry);
    }
    return json_pack("{so*}", "files", any ? files : NULL);
}

static json_t *obey_orders(void *context)
{
    const struct vault *vault = context;
    struct error error;
    if (shelf_fetch(&vault->shelf, json_object_get(vault->call, "fetch"), &error) < 0)
        return describe_failure(&error);
    bool restores = json_is_true(json_object_get(vault->call, "restore"));
    const char *name;
    json_t *entry;
    json_object_foreach (restores ? json_object_get(vault->kept, "files") : NULL, name, entry) {
        if (shelf_restore_file(&vault->shelf, name, entry, &error) < 0)
            return describe_failure(&error);
    }
    return json_object();
}

static void note_failure(struct vault *vault, const char *words)
{
    vault->failures++;
    error_set(&vault->failure, "%s", words);
}

static void end_offer_of_files(struct vault *vault)
{
    lookout_forget(&vault->lookout, vault->gathered);
    replace(&vault->gathered, NULL);
    replace(&vault->files, NULL);
}

/* Once the attempt is over, the job does not wait for a copy that fails. */
static void take_copies(struct vault *vault, json_t *files, const char *failure)
{
    error_set(&vault->trouble, "%s", failure);
    vault->files = json_incref(files);
    if (failure[0] != '\0' && vault->started == vault->attempt) {
        vault->gather_ms = clock_deadline_ms(GATHER_AGAIN_MS);
        replace(&vault->gathered, NULL);
    } else if (files == NULL) {
        end_offer_of_files(vault);
    }
}

static void end_errand(struct vault *vault, json_t *result, const char *failure)
{
    if (vault->call == NULL)
        take_copies(vault, json_object_get(result, "files"), failure);
    else if (failure[0] != '\0')
        note_failure(vault, failure);
    else if (json_is_true(json_object_get(vault->call, "restore")))
        vault->restored = vault->attempt;
    replace(&vault->call, NULL);
    ask_for_call(vault);
}

static void on_porter_done(void *context, json_t *result)
{
    end_errand(context, result,
               result != NULL ? text_at(result, "error") : "the copying was killed");
}

static void send_porter(struct vault *vault, json_t *(*errand)(void *context))
{
    if (!porter_send(&vault->porter, errand))
        end_errand(vault, NULL, strerror(errno));
}

int vault_open(struct vault *vault, sd_event *loop, const struct bytes *node,
               const struct bytes *setup, const struct vault_hooks *hooks, struct error *error)
{
    *vault = (struct vault){ *hooks, .setup = setup,
                             .porter = { loop, on_porter_done, .context = vault } };
    shelf_find(&vault->shelf, node);
    return shelf_make(&vault->shelf, error);
}

int vault_begin(struct vault *vault, uint64_t attempt, struct error *error)
{
    if (!vault_is_open(vault) || attempt <= vault->started)
        return 0;
    vault->attempt = vault->started = vault->restored = attempt;
    return lookout_open(&vault->lookout, vault->porter.loop, vault->setup, error);
}

static void drop_offers(struct vault *vault)
{
    porter_forget(&vault->porter);
    replace(&vault->call, NULL);
    replace(&vault->save, NULL);
    replace(&vault->gathered, NULL);
    replace(&vault->files, NULL);
    vault->saver = NULL;
    vault->gather_ms = 0;
}

void vault_close(struct vault *vault)
{
    if (!vault_is_open(vault))
        return;
    drop_offers(vault);
    lookout_close(&vault->lookout);
    shelf_remove(&vault->shelf);
    json_decref(vault->kept);
    json_decref(vault->unfinished);
    *vault = (struct vault){ 0 };
}

static bool names_piece(json_t *files, const char *id)
{
    const char *name;
    json_t *entry;
    json_object_foreach (files, name, entry) {
        if (strcmp(text_at(entry, "piece"), id) == 0)
            return true;
    }
    return false;
}

/* The processes may be making a later save, and the porter a later piece of a file. */
static bool is_needed(const struct vault *vault, const json_t *call, const char *id)
{
    uint64_t version = piece_version_of(id);
    uint64_t saved = unsigned_at(json_object_get(vault->kept, "save"), "version");
    bool is_wanted = json_object_get(json_object_get(call, "wanted"), id) != NULL;
    if (id[0] == PIECE_SAVE)
        return version == saved || (version > saved && (version > vault->refused || is_wanted) &&
                                    version >> PIECE_TIME_BITS >= vault->attempt);
    return is_wanted || names_piece(vault->files, id) ||
           (vault->gathered != NULL && vault->files == NULL);
}

static void drop_old_pieces(const struct vault *vault, const json_t *call)
{
    json_t *ids = shelf_list(&vault->shelf), *item;
    bool swept = false;
    size_t i;
    json_array_foreach (ids, i, item) {
        const char *id = json_string_value(item);
        if (is_needed(vault, call, id))
            continue;
        if (id[0] == PIECE_SAVE && !swept)
            shelf_sweep(&vault->shelf, false);
        swept |= id[0] == PIECE_SAVE;
        shelf_drop(&vault->shelf, id);
    }
    json_decref(ids);
}

static void end_attempt(struct vault *vault, const json_t *call)
{
    uint64_t death_ms = vault->hooks.clear(vault->hooks.context);
    drop_offers(vault);
    shelf_sweep(&vault->shelf, true);
    vault->follows_loss = json_is_true(json_object_get(call, "lost"));
    replace(&vault->unfinished,
            lookout_conclude(&vault->lookout, vault->follows_loss ? 0 : death_ms));
    vault->attempt = unsigned_at(call, "attempt");
}

static void settle_offers(struct vault *vault, const json_t *call)
{
    const json_t *saved = json_object_get(call, "saved");
    const char *refusal = text_at(saved, "refusal");
    vault->refused = MAX(vault->refused, unsigned_at(call, "refused"));
    if (vault->save != NULL && number_at(saved, "version") == number_at(vault->save, "version")) {
        if (vault->saver != NULL)
            wire_send(vault->saver,
                      FRAME(AGENT_REPLY, refusal[0] != '\0', .payload = frames_text(refusal)));
        vault->saver = NULL;
        replace(&vault->save, NULL);
    }
    if (json_equal(vault->files, json_object_get(call, "copied")))
        end_offer_of_files(vault);
}

/* After a mere crash, a site that had processes knows better which of its files are whole. */
static void move_strays(const struct vault *vault, time_t since)
{
    if (since == 0 || (vault->started > 0 && !vault->follows_loss))
        return;
    size_t count = lookout_move_strays(vault->setup, json_object_get(vault->kept, "files"), since);
    struct error words;
    error_set(&words,
              "a lost node may have left %zu checkpoint file%s half-written; see .*.unfinished",
              count, count == 1 ? "" : "s");
    if (count > 0)
        vault->hooks.note(vault->hooks.context, &words);
}

static void take_orders(struct vault *vault, json_t *call)
{
    bool restores = json_is_true(json_object_get(call, "restore"));
    struct error error;
    if (restores)
        move_strays(vault, (time_t)number_at(call, "strays_since"));
    if (shelf_tell_where(&vault->shelf, json_object_get(call, "where"), &error) < 0 && restores) {
        note_failure(vault, error.text);
    } else if (porter_is_out(&vault->porter)) {
        return;
    } else if (json_object_get(call, "fetch") != NULL || (restores && vault_has_files(vault))) {
        vault->call = json_incref(call);
        send_porter(vault, obey_orders);
    } else if (restores) {
        vault->restored = vault->attempt;
    }
}

static void obey(struct vault *vault, json_t *call)
{
    replace(&vault->kept, json_incref(json_object_get(call, "kept")));
    if (unsigned_at(call, "attempt") > vault->attempt)
        end_attempt(vault, call);
    if (!json_is_true(json_object_get(call, "restarting")))
        replace(&vault->unfinished, NULL);
    settle_offers(vault, call);
    drop_old_pieces(vault, call);
    take_orders(vault, call);
    vault_step(vault, clock_now_ms());
}

void vault_answer(struct vault *vault, const struct frame *frame)
{
    if (!vault_is_open(vault))
        return;
    json_t *call = frames_to_json(frame), *kept = json_object_get(call, "kept");
    bool is_informed =
        kept != NULL && number_at(kept, "serial") >= number_at(vault->kept, "serial");
    if (is_informed)
        obey(vault, call);
    json_t *answer = must(json_pack(
        "{so sO* sO* sO* sO* sI sI sb sb sI so so}", "pieces", shelf_list(&vault->shelf), "kept",
        is_informed ? NULL : vault->kept, "save", vault->save, "files", vault->files, "unfinished",
        vault->unfinished, "attempt", (json_int_t)vault->attempt, "restored",
        (json_int_t)vault->restored, "busy", porter_is_out(&vault->porter), "gathers",
        vault->gathered != NULL, "failures", (json_int_t)vault->failures, "failure",
        utf8_json_string(vault->failure.text), "trouble", utf8_json_string(vault->trouble.text)));
    struct bytes payload = frames_from_json(answer);
    vault->hooks.send(vault->hooks.context, FRAME(AGENT_HOLDINGS, 0, frame->number, payload));
    bytes_clear(&payload);
    json_decref(answer);
    json_decref(call);
}

/* A process of an earlier attempt gets no further than this. */
static void offer_save(struct vault *vault, struct wire *wire, const struct frame *frame)
{
    if (frame->number >> PIECE_TIME_BITS != vault->attempt || frame->process == 0 ||
        frame->number <= unsigned_at(json_object_get(vault->kept, "save"), "version")) {
        wire_send(wire, FRAME(AGENT_REPLY, 1, .payload = frames_text("the job has a later save")));
        return;
    }
    replace(&vault->save, json_pack("{sI sI}", "version", (json_int_t)frame->number, "pieces",
                                    (json_int_t)frame->process));
    vault->saver = wire;
    ask_for_call(vault);
}

bool vault_serve(struct vault *vault, struct wire *wire, const struct frame *frame)
{
    if (frame->type != AGENT_SAVE && frame->type != AGENT_PIECE)
        return false;
    if (!vault_is_open(vault))
        wire_send(wire, FRAME(AGENT_REPLY, 1, .payload = frames_text("the job has ended there")));
    else if (frame->type == AGENT_SAVE)
        offer_save(vault, wire, frame);
    else
        shelf_serve(&vault->shelf, wire, frame);
    return true;
}

void vault_forget(struct vault *vault, const struct wire *wire)
{
    if (vault->saver == wire)
        vault->saver = NULL;
}

uint64_t vault_step(struct vault *vault, uint64_t now_ms)
{
    uint64_t due_ms = lookout_step(&vault->lookout, now_ms);
    if (json_object_size(vault->lookout.changes) == 0 || vault->gathered != NULL ||
        porter_is_out(&vault->porter))
        return due_ms;
    if (now_ms < vault->gather_ms)
        return MIN(due_ms, vault->gather_ms);
    vault->gathered = lookout_gather(&vault->lookout, now_ms, &due_ms);
    if (vault->gathered != NULL)
        send_porter(vault, copy_files);
    return due_ms;
}
