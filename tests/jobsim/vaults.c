/* A model of jobs/agent/vault.c, for saves alone. Its porter takes no time. */
#include "jobs/protocol/piece.h"
#include "jobsim/world.h"

static void send_up(const struct agent *agent, const struct frame *frame)
{
    agent->account.hooks.send(agent->account.hooks.context, frame);
}

static void set(struct agent *agent, const char *field, uint64_t number)
{
    json_object_set_new(agent->vault, field, json_integer((json_int_t)number));
}

static uint64_t saved_version(const struct agent *agent)
{
    return unsigned_at(json_object_get(json_object_get(agent->vault, "kept"), "save"), "version");
}

static bool has_piece(const struct agent *agent, const char *id)
{
    return agent != NULL && json_object_get(agent->pieces, id) != NULL;
}

static void drop_old_pieces(struct agent *agent)
{
    const char *id;
    json_t *item;
    void *next;
    json_object_foreach_safe (agent->pieces, next, id, item) {
        uint64_t version = piece_version_of(id);
        if (version < saved_version(agent) ||
            (version > saved_version(agent) &&
             version >> PIECE_TIME_BITS < unsigned_at(agent->vault, "attempt")))
            json_object_del(agent->pieces, id);
    }
}

static void fetch(struct agent *agent, json_t *wanted)
{
    const char *id;
    json_t *holders;
    json_object_foreach (wanted, id, holders) {
        const struct agent *holder = agent_find(text_at(json_array_get(holders, 0), "id"));
        if (has_piece(holder, id) && ring_is_working_at(holder->node) &&
            ring_is_working_at(agent->node))
            json_object_set_new(agent->pieces, id, json_true());
        else
            set(agent, "failures", unsigned_at(agent->vault, "failures") + 1);
    }
    if (wanted != NULL)
        send_up(agent, FRAME(AGENT_NEWS));
}

static void check_second_copies(const struct job *job, uint64_t version)
{
    for (unsigned rank = 0; job->has_two_sites && !job->harmed && rank < job->size; rank++) {
        unsigned copies = 0;
        const struct agent *agent;
        LIST_FOREACH (agent, &world.agents, link)
            copies += has_piece(agent, piece_id(PIECE_SAVE, version, rank).text);
        require(copies >= 2 || job->fate >= FATE_KILL,
                "a save has returned with %u copies of piece %u", copies, rank);
    }
}

static void settle_save(struct agent *agent, const json_t *saved)
{
    uint64_t version = unsigned_at(saved, "version");
    if (version == 0 || version != unsigned_at(json_object_get(agent->vault, "save"), "version"))
        return;
    json_object_del(agent->vault, "save");
    if (text_at(saved, "refusal")[0] == '\0') {
        agent->job->saved = version;
        check_second_copies(agent->job, version);
    }
    struct process *process;
    LIST_FOREACH (process, &agent->processes, link) {
        if (process->rank == 0)
            process_hear(process, "rc=0");
    }
}

static void obey(struct agent *agent, json_t *call)
{
    json_object_set(agent->vault, "kept", json_object_get(call, "kept"));
    if (unsigned_at(call, "attempt") > unsigned_at(agent->vault, "attempt")) {
        require(LIST_EMPTY(&agent->processes), "%s is cleared under its processes", agent->id);
        set(agent, "attempt", unsigned_at(call, "attempt"));
        json_object_del(agent->vault, "save");
    }
    settle_save(agent, json_object_get(call, "saved"));
    drop_old_pieces(agent);
    fetch(agent, json_object_get(call, "fetch"));
    agent->where = unsigned_at(json_object_get(call, "where"), "save");
    if (json_is_true(json_object_get(call, "restore")))
        set(agent, "restored", unsigned_at(call, "attempt"));
}

void vault_answer(struct agent *agent, const struct frame *frame)
{
    json_t *call = frames_to_json(frame), *kept = json_object_get(call, "kept"), *item;
    if (kept != NULL &&
        number_at(kept, "serial") >= number_at(json_object_get(agent->vault, "kept"), "serial"))
        obey(agent, call);
    trace("%s is called: %.*s", agent->id, (int)frame->payload.size, frame->payload.data);
    json_t *ids = json_array();
    const char *id;
    json_object_foreach (agent->pieces, id, item)
        json_array_append_new(ids, json_string(id));
    json_object_set_new(agent->vault, "pieces", ids);
    struct bytes payload = frames_from_json(agent->vault);
    send_up(agent, FRAME(AGENT_HOLDINGS, 0, frame->number, payload));
    bytes_clear(&payload);
    json_decref(call);
}

void vault_begin(struct agent *agent, unsigned attempt)
{
    const struct job *job = agent->job;
    require(attempt == 1 || unsigned_at(agent->vault, "restored") == attempt,
            "%s starts attempt %u unprepared", agent->id, attempt);
    require(agent->where >= job->saved || job->saved >> PIECE_TIME_BITS >= attempt,
            "attempt %u of job %ju starts from an old save, or none", attempt,
            (uintmax_t)job->number);
    set(agent, "attempt", attempt);
    set(agent, "restored", attempt);
}

/* Second copies are left to the coordinator. */
void vault_save(struct process *leader)
{
    uint64_t version = (uint64_t)leader->attempt << PIECE_TIME_BITS | ++world.next_id;
    struct agent *agent;
    const struct process *process;
    LIST_FOREACH (agent, &world.agents, link) {
        LIST_FOREACH (process, &agent->processes, link) {
            if (agent->job == leader->agent->job && process->attempt == leader->attempt)
                json_object_set_new(agent->pieces,
                                    piece_id(PIECE_SAVE, version, process->rank).text, json_true());
        }
    }
    json_object_set_new(
        leader->agent->vault, "save",
        json_pack("{sI si}", "version", (json_int_t)version, "pieces", leader->size));
    leader->waits = true;
    send_up(leader->agent, FRAME(AGENT_NEWS));
}
