/* Custody of a job's saves and checkpoint files. */
#include "jobs/coordinator/custody.h"

#include "jobs/coordinator/kept.h"
#include "lib/base/date.h"
#include "lib/base/util.h"

enum {
    FAILURES_MAX = 4, /* before an offer is decided without its second copies */
    RETRY_MS = 250,
    RETRY_LATER_MS = 5000, /* after that */
    SILENCE_MS = 10000,    /* after which a site that has not answered is out of reach */
};

/* What is known of one site. */
struct custodian {
    json_t *answer;
    uint64_t answered;
    json_t *orders; /* for the next call, or NULL */
    uint64_t failures;
    unsigned failed_restores;
};

static struct life *life_of(const struct custody *custody)
{
    return custody->tunnels->life;
}

static struct custodian *custodian_of(struct custody *custody, const struct job_site *site)
{
    if (table_at(&custody->each, site->number) == NULL)
        table_put(&custody->each, site->number, must(calloc(1, sizeof(struct custodian))));
    return table_at(&custody->each, site->number);
}

static json_t *answer_of(const struct custody *custody, const struct job_site *site)
{
    const struct custodian *custodian = table_at(&custody->each, site->number);
    return custodian != NULL ? custodian->answer : NULL;
}

/* The first open site after one, or from the beginning after NULL; or NULL. */
static const struct job_site *next_site(const struct custody *custody, const struct job_site *site)
{
    const struct table *sites = &life_of(custody)->shape.sites;
    size_t number = site != NULL ? site->number + 1 : 0;
    while ((site = table_at(sites, number++)) != NULL && site->stopping)
        continue;
    return site;
}

#define FOR_EACH_SITE(site, custody) \
    for (const struct job_site *(site) = NULL; ((site) = next_site(custody, site)) != NULL;)

static size_t count_sites(const struct custody *custody)
{
    size_t count = 0;
    FOR_EACH_SITE (site, custody)
        count++;
    return count;
}

/* Takes the reference to `value`. */
static void give_order(struct custody *custody, const struct job_site *site, const char *name,
                       json_t *value)
{
    struct custodian *custodian = custodian_of(custody, site);
    if (custodian->orders == NULL)
        custodian->orders = must(json_object());
    json_object_set_new(custodian->orders, name, value);
    custody->is_due = true;
}

static json_t *describe_holders(const struct custody *custody, const char *id)
{
    json_t *sites = must(json_array()), *number;
    size_t i;
    json_array_foreach (json_object_get(custody->holders, id), i, number) {
        const struct job_site *site =
            life_of(custody)->shape.sites.items[json_integer_value(number)];
        json_array_append_new(sites, json_pack("{si ss}", "rank", site->rank, "id", site->id));
    }
    return sites;
}

static bool holds(const struct custody *custody, const struct job_site *site, const char *id)
{
    size_t i;
    const json_t *number;
    json_array_foreach (json_object_get(custody->holders, id), i, number) {
        if (json_integer_value(number) == site->number)
            return true;
    }
    return false;
}

static bool is_busy(const struct custody *custody, const struct job_site *site)
{
    return json_is_true(json_object_get(answer_of(custody, site), "busy"));
}

static void order_fetch(struct custody *custody, const struct job_site *site, const char *id)
{
    if (is_busy(custody, site) || holds(custody, site, id))
        return;
    if (json_object_get(custodian_of(custody, site)->orders, "fetch") == NULL)
        give_order(custody, site, "fetch", json_object());
    json_object_set_new(json_object_get(custodian_of(custody, site)->orders, "fetch"), id,
                        describe_holders(custody, id));
}

/* To the next site, and after each failure to one further on. */
static void order_second_copies(struct custody *custody)
{
    size_t others = count_sites(custody) - 1;
    const char *id;
    json_t *item;
    json_object_foreach (others > 0 ? custody->wanted : NULL, id, item) {
        const json_t *numbers = json_object_get(custody->holders, id);
        if (json_array_size(numbers) != 1)
            continue;
        const struct job_site *site =
            life_of(custody)->shape.sites.items[json_integer_value(json_array_get(numbers, 0))];
        for (size_t steps = 1 + custody->failures % others; steps > 0; steps--)
            site = next_site(custody, next_site(custody, site) != NULL ? site : NULL);
        order_fetch(custody, site, id);
    }
}

static bool needs_restoring(const struct custody *custody, const struct job_site *site)
{
    const struct life *life = life_of(custody);
    const struct job_world *world = life->shape.worlds.items[life->first_world];
    if (life->attempt == 1 || life_is_restarting(life) ||
        unsigned_at(answer_of(custody, site), "restored") >= life->attempt)
        return false;
    size_t rank = 0;
    while (rank < world->size && world->processes[rank].site != site)
        rank++;
    return rank < world->size;
}

/* A site that has gone cannot tell which files it left unfinished. */
static void order_restoring(struct custody *custody)
{
    bool has_lost = count_sites(custody) < life_of(custody)->shape.sites.count;
    time_t started = date_from_text(text_at(custody->tunnels->recorder->record, "started"));
    FOR_EACH_SITE (site, custody) {
        if (!needs_restoring(custody, site) || is_busy(custody, site))
            continue;
        give_order(custody, site, "restore", json_true());
        if (has_lost)
            give_order(custody, site, "strays_since", json_integer(started));
        const char *name;
        json_t *entry;
        json_object_foreach (json_object_get(custody->kept, "files"), name, entry)
            order_fetch(custody, site, text_at(entry, "piece"));
    }
}

static void note_failure(struct custody *custody, const struct job_site *site, uint64_t now_ms)
{
    struct custodian *custodian = custodian_of(custody, site);
    if (unsigned_at(custodian->answer, "failures") == custodian->failures)
        return;
    custodian->failures = unsigned_at(custodian->answer, "failures");
    custody->failures++;
    error_set(&custody->failure, "%s: %s", site->name, text_at(custodian->answer, "failure"));
    bool restores = needs_restoring(custody, site);
    custody->retry_ms =
        now_ms + (restores || custody->failures < FAILURES_MAX ? RETRY_MS : RETRY_LATER_MS);
    custodian->failed_restores = restores ? custodian->failed_restores + 1 : 0;
    if (custodian->failed_restores >= FAILURES_MAX)
        life_abort(life_of(custody), JOBS_STATUS_FAILED,
                   "it cannot start again, since its checkpoint cannot be put in place on %s",
                   custody->failure.text);
}

/* Returns false if some site knows better than the call did. */
static bool take_answers(struct custody *custody, uint64_t now_ms)
{
    bool was_informed = custody->kept != NULL;
    if (!was_informed)
        custody->kept = must(json_object());
    json_decref(custody->holders);
    custody->holders = must(json_object());
    FOR_EACH_SITE (site, custody) {
        json_t *answer = answer_of(custody, site), *kept = json_object_get(answer, "kept"), *id;
        if (number_at(kept, "serial") > number_at(custody->kept, "serial")) {
            json_decref(custody->kept);
            custody->kept = json_incref(kept);
            was_informed = false;
        }
        size_t i;
        json_array_foreach (json_object_get(answer, "pieces"), i, id) {
            if (json_object_get(custody->holders, json_string_value(id)) == NULL)
                json_object_set_new(custody->holders, json_string_value(id), json_array());
            json_array_append_new(json_object_get(custody->holders, json_string_value(id)),
                                  json_integer(site->number));
        }
        note_failure(custody, site, now_ms);
    }
    return was_informed;
}

/* The attempt that the sites are to be in. */
static uint64_t next_attempt(const struct life *life)
{
    return life->attempt + (life_is_restarting(life) && !life_has_processes(life));
}

/* After a failure, a file may have been closed only by its writer's death. Its site can tell once
 * it has cleared the attempt away. */
static bool takes_offers(const struct custody *custody)
{
    const struct life *life = life_of(custody);
    bool takes = !life_is_in_doubt(life);
    FOR_EACH_SITE (site, custody)
        takes &= !life_is_restarting(life) ||
                 unsigned_at(answer_of(custody, site), "attempt") > life->attempt;
    return takes;
}

static json_t *propose(const struct custody *custody)
{
    json_t *answers = must(json_array());
    FOR_EACH_SITE (site, custody)
        json_array_append(answers, answer_of(custody, site));
    json_t *proposed = kept_with_offers(custody->kept, answers);
    json_decref(answers);
    return proposed;
}

static void settle_saves(struct custody *custody, const json_t *proposed, const char *refusal)
{
    FOR_EACH_SITE (site, custody) {
        const json_t *save = json_object_get(answer_of(custody, site), "save");
        if (refusal[0] != '\0')
            give_order(custody, site, "refused", json_integer(number_at(proposed, "version")));
        if (save != NULL)
            give_order(custody, site, "saved",
                       json_pack("{sO ss}", "version", json_object_get(save, "version"), "refusal",
                                 refusal));
    }
}

static void settle_files(struct custody *custody)
{
    FOR_EACH_SITE (site, custody) {
        json_t *files = json_object_get(answer_of(custody, site), "files");
        if (files != NULL)
            give_order(custody, site, "copied", json_incref(files));
    }
}

/* New files must have been on offer in the call before, too: by then any death that closed one has
 * been heard of. Without a second copy they are better than none, but a save is an error. */
static void decide(struct custody *custody, json_t *proposed)
{
    json_t *kept = custody->kept;
    if (json_equal(proposed, kept)) {
        settle_saves(custody, NULL, "");
        settle_files(custody);
        return;
    }
    bool has_save = !json_equal(json_object_get(proposed, "save"), json_object_get(kept, "save")) &&
                    json_object_get(proposed, "save") != NULL;
    bool is_steady = json_equal(proposed, custody->proposed) ||
                     json_object_get(proposed, "files") == json_object_get(kept, "files");
    size_t copies = kept_count_copies(proposed, kept, custody->holders);
    size_t needed =
        count_sites(custody) == 1 && (custody->is_alone || life_is_restarting(life_of(custody)))
            ? 1
            : 2;
    bool gives_up = custody->failures >= FAILURES_MAX;
    if (has_save && copies < needed && (gives_up || copies == 0)) {
        settle_saves(custody, json_object_get(proposed, "save"),
                     copies == 0 ? "a piece of it has been lost" : custody->failure.text);
        custody->failures = 0;
        custody->retry_ms = 0;
    } else if (!is_steady) {
        custody->is_due = true;
    } else if (copies >= needed || (gives_up && copies > 0)) {
        custody->kept = kept_confirm(proposed);
        json_decref(kept);
        custody->is_due = true;
    }
}

static void report(struct custody *custody)
{
    struct recorder *recorder = custody->tunnels->recorder;
    size_t copies = kept_count_copies(custody->kept, NULL, custody->holders);
    struct error trouble = { "" };
    if (copies == 1 && custody->failures >= FAILURES_MAX)
        error_set(&trouble, "cannot make a second copy on %s", custody->failure.text);
    FOR_EACH_SITE (site, custody) {
        const char *words = text_at(answer_of(custody, site), "trouble");
        if (words[0] != '\0')
            error_set(&trouble, "cannot keep its checkpoint on %s: %s", site->name, words);
    }
    if (json_object_size(json_object_get(custody->kept, "files")) >= PIECE_FILES_MAX)
        error_set(&trouble, "keeps no more than %d checkpoint files; narrow --checkpoint",
                  PIECE_FILES_MAX);
    recorder_set_trouble(recorder, "keeping", trouble.text);
    recorder->edited |= kept_summarize(custody->kept, copies, recorder->record);
}

static void review(struct custody *custody, uint64_t now_ms)
{
    bool was_informed = take_answers(custody, now_ms);
    json_t *proposed = propose(custody);
    json_decref(custody->wanted);
    custody->wanted = kept_list_pieces(custody->kept);
    json_object_update_new(custody->wanted, kept_list_pieces(proposed));
    if (kept_count_copies(proposed, NULL, custody->holders) >= 2)
        custody->failures = 0;
    if (!was_informed)
        custody->is_due = true;
    else if (takes_offers(custody))
        decide(custody, proposed);
    json_decref(custody->proposed);
    custody->proposed = proposed;
    if (was_informed && custody->retry_ms == 0) {
        order_restoring(custody);
        if (takes_offers(custody))
            order_second_copies(custody);
    }
    report(custody);
}

static json_t *describe_where(const struct custody *custody)
{
    const json_t *save = json_object_get(custody->kept, "save");
    uint64_t version = unsigned_at(save, "version");
    if (save == NULL || version >> PIECE_TIME_BITS >= next_attempt(life_of(custody)))
        return NULL;
    json_t *holders = must(json_array());
    for (uint32_t rank = 0; rank < unsigned_at(save, "pieces"); rank++)
        json_array_append_new(holders,
                              describe_holders(custody, piece_id(PIECE_SAVE, version, rank).text));
    return json_pack("{sI so}", "save", (json_int_t)version, "holders", holders);
}

static json_t *describe_call(const struct custody *custody)
{
    const struct life *life = life_of(custody);
    if (custody->kept == NULL)
        return json_object();
    bool lost = false;
    for (size_t rank = 0; rank < life->carried.count; rank++)
        lost |= ((const struct job_site *)life->carried.items[rank])->stopping;
    return json_pack("{sO sI sb sb sO so*}", "kept", custody->kept, "attempt",
                     (json_int_t)next_attempt(life), "restarting", life_is_restarting(life), "lost",
                     lost, "wanted", custody->wanted, "where", describe_where(custody));
}

static void begin_call(struct custody *custody, uint64_t now_ms)
{
    json_t *common = must(describe_call(custody));
    custody->called++;
    FOR_EACH_SITE (site, custody) {
        struct custodian *custodian = custodian_of(custody, site);
        json_t *call = custodian->orders != NULL ? custodian->orders : must(json_object());
        custodian->orders = NULL;
        json_object_update(call, common);
        struct bytes payload = frames_from_json(call);
        tunnels_send(custody->tunnels, site, FRAME(AGENT_CALL, 0, custody->called, payload));
        bytes_clear(&payload);
        json_decref(call);
    }
    json_decref(common);
    custody->called_ms = now_ms;
    custody->is_open = true;
    custody->is_due = false;
}

uint64_t custody_call(struct custody *custody)
{
    custody->is_due = true;
    return custody->called + 1;
}

bool custody_hear(struct custody *custody, const struct job_site *site, const struct frame *frame)
{
    /* One that has reported may have missed the call. */
    if (frame->type == AGENT_REPORTED)
        custody->is_open = false;
    if (frame->type == AGENT_REPORTED || frame->type == AGENT_NEWS)
        custody->is_due = true;
    if (frame->type == AGENT_HOLDINGS && frame->number == custody->called) {
        struct custodian *custodian = custodian_of(custody, site);
        json_decref(custodian->answer);
        custodian->answer = frames_to_json(frame);
        if (custodian->answered == 0)
            custodian->failures = unsigned_at(custodian->answer, "failures");
        custodian->answered = frame->number;
        if (site->reach != SITE_REACHED)
            tunnels_ask_again(custody->tunnels);
    }
    return frame->type == AGENT_NEWS || frame->type == AGENT_HOLDINGS;
}

/* Returns whether all have answered. */
static bool await_answers(struct custody *custody, uint64_t now_ms)
{
    bool all = true;
    FOR_EACH_SITE (site, custody) {
        if (custodian_of(custody, site)->answered == custody->called)
            continue;
        all = false;
        if (site->reach == SITE_REACHED && now_ms >= custody->called_ms + SILENCE_MS)
            life_site_reach(life_of(custody), site, SITE_UNREACHED);
    }
    return all;
}

/* It changes with all that a call depends on. Sites only ever open and close. */
static uint64_t state_of(const struct custody *custody)
{
    const struct life *life = life_of(custody);
    return 2 * life->shape.sites.count - count_sites(custody) + life->attempt + next_attempt(life);
}

uint64_t custody_step(struct custody *custody, uint64_t now_ms)
{
    if (count_sites(custody) == 0)
        return UINT64_MAX;
    if (custody->is_open && !await_answers(custody, now_ms))
        return MAX(custody->called_ms + SILENCE_MS, now_ms + RETRY_MS);
    if (custody->retry_ms != 0 && now_ms >= custody->retry_ms) {
        custody->retry_ms = 0;
        custody->is_due = true;
    }
    if (custody->is_open) {
        custody->is_open = false;
        custody->answered = custody->called;
        review(custody, now_ms);
    }
    custody->is_due |= custody->state != state_of(custody);
    if (!custody->is_due || !life_is_whole(life_of(custody)))
        return custody->retry_ms != 0 ? custody->retry_ms : UINT64_MAX;
    if (custody->state != state_of(custody))
        custody->state_call = custody->called + 1;
    custody->state = state_of(custody);
    begin_call(custody, now_ms);
    return now_ms + SILENCE_MS;
}

bool custody_is_cleared(const struct custody *custody)
{
    bool cleared = custody->kept != NULL && custody->state == state_of(custody) &&
                   !life_has_processes(life_of(custody)) && takes_offers(custody) &&
                   json_equal(custody->proposed, custody->kept);
    FOR_EACH_SITE (site, custody)
        cleared &= !json_is_true(json_object_get(answer_of(custody, site), "gathers"));
    return cleared && custody->answered >= custody->state_call;
}

int custody_check(const struct custody *custody, struct error *error)
{
    if (json_object_get(custody->tunnels->recorder->record, "kept") != NULL &&
        number_at(custody->kept, "serial") == 0)
        return error_set(error, "every node that had its save or checkpoint was lost");
    return kept_check(custody->kept, custody->holders, error);
}

bool custody_has_restored(const struct custody *custody)
{
    bool all = true;
    FOR_EACH_SITE (site, custody)
        all &= !needs_restoring(custody, site);
    return all;
}

static void destroy(void *item)
{
    struct custodian *custodian = item;
    json_decref(custodian->answer);
    json_decref(custodian->orders);
    free(custodian);
}

void custody_clear(struct custody *custody)
{
    table_clear(&custody->each, destroy);
    json_decref(custody->kept);
    json_decref(custody->holders);
    json_decref(custody->wanted);
    json_decref(custody->proposed);
}
