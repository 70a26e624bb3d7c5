/* Reading and writing a job's roster. */
#include "jobs/protocol/roster.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/core/record.h"
#include "lib/base/utf8.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "lib/ring/request.h"

static const char *const answer_names[] = {
    [ROSTER_UNANSWERED] = "",   [ROSTER_CONNECT] = "connect", [ROSTER_ADMITTED] = "admitted",
    [ROSTER_MISSED] = "missed", [ROSTER_REFUSED] = "refused",
};

struct roster_key roster_key(uint64_t job, const char *rest, ...)
{
    struct roster_key key;
    int length = snprintf(key.text, sizeof(key.text), "roster/%" PRIu64 "/", job);
    va_list arguments;
    va_start(arguments, rest);
    vsnprintf(key.text + length, sizeof(key.text) - (size_t)length, rest, arguments);
    va_end(arguments);
    return key;
}

static struct roster_key process_key(uint64_t job, const char *kind,
                                     const struct roster_process *process)
{
    return roster_key(job, "%s/%" PRIu64 ".%d", kind, process->group, process->rank);
}

static json_t *process_pack(const struct roster_process *process)
{
    return json_pack("{si sI si si ss si si sb sb}", "version", process->version, "group",
                     (json_int_t)process->group, "rank", process->rank, "id", process->id, "node",
                     process->node, "pid", process->pid, "attempt", process->attempt, "connected",
                     process->connected, "guest", process->guest);
}

static bool process_unpack(json_t *value, struct roster_process *process)
{
    json_int_t group;
    int connected;
    if (json_unpack(value, "{si sI si si ss si si sb}", "version", &process->version, "group",
                    &group, "rank", &process->rank, "id", &process->id, "node", &process->node,
                    "pid", &process->pid, "attempt", &process->attempt, "connected", &connected))
        return false;
    process->group = (uint64_t)group;
    process->connected = connected;
    process->guest = json_is_true(json_object_get(value, "guest"));
    return true;
}

static json_t *entry_of(const struct roster *roster, const char *kind,
                        const struct roster_process *process)
{
    return json_object_get(roster->entries, process_key(roster->job, kind, process).text);
}

static int compare_processes(const void *left, const void *right)
{
    const struct roster_process *a = left, *b = right;
    if (a->id != b->id)
        return (unsigned)a->id < (unsigned)b->id ? -1 : 1; /* ROSTER_NO_ID comes last */
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return a->rank - b->rank;
}

/* A process is described by its "admitted" entry if it has one, or else by its "present" entry. */
static void list_processes(struct roster *roster)
{
    const char *key;
    json_t *value;
    json_object_foreach (roster->entries, key, value) {
        struct roster_process process = { 0 };
        if (!process_unpack(value, &process))
            continue;
        const char *kind = entry_of(roster, "admitted", &process) ? "admitted" : "present";
        if (strcmp(key, process_key(roster->job, kind, &process).text) != 0)
            continue;
        process.present = entry_of(roster, "present", &process) != NULL;
        process.dismissed = entry_of(roster, "dismissed", &process) != NULL;
        roster->processes[roster->count++] = process;
    }
    qsort(roster->processes, roster->count, sizeof(*roster->processes), compare_processes);
}

/* Replace *roster with `next`, which has only its entries so far. */
static int adopt(struct roster *roster, struct roster *next)
{
    next->processes = calloc(json_object_size(next->entries) + 1, sizeof(*next->processes));
    if (!next->processes) {
        roster_clear(next);
        return RING_ENOMEM;
    }
    list_processes(next);
    roster_clear(roster);
    *roster = *next;
    return 0;
}

int roster_read(struct ring_client *client, struct roster *roster)
{
    struct roster next = { .job = roster->job };
    int result = ring_registry_list(client, roster_key(next.job, "%s", "").text, &next.entries,
                                    &next.revision);
    return result ? result : adopt(roster, &next);
}

void roster_clear(struct roster *roster)
{
    json_decref(roster->entries);
    free(roster->processes);
    *roster = (struct roster){ .job = roster->job };
}

int roster_await(struct ring_client *client, struct roster *roster, int timeout_ms)
{
    struct roster next = { .job = roster->job, .revision = roster->revision };
    int result = ring_registry_follow(client, roster_key(next.job, "%s", "").text, &next.entries,
                                      &next.revision, timeout_ms);
    if (result == RING_ECLOSED)
        return roster_read(client, roster); /* from the next daemon, if the client is patient */
    return result ? result : adopt(roster, &next);
}

int roster_glance(struct ring_client *client, struct roster *roster)
{
    struct roster next = { .job = roster->job, .revision = roster->revision };
    int result = ring_registry_glance(client, roster_key(next.job, "%s", "").text, &next.entries,
                                      &next.revision);
    return result ? result : adopt(roster, &next);
}

const struct roster_process *roster_find(const struct roster *roster, uint64_t group, int rank)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->processes[i].group == group && roster->processes[i].rank == rank)
            return &roster->processes[i];
    }
    return NULL;
}

const struct roster_process *roster_first_lost(const struct roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (!roster->processes[i].present)
            return &roster->processes[i];
    }
    return NULL;
}

const struct roster_process *roster_first_waiting(const struct roster *roster)
{
    for (size_t i = roster_member_count(roster); i < roster->count; i++) {
        const struct roster_process *process = &roster->processes[i];
        if (process->attempt > 0 &&
            roster_invitation(roster, process->group, process->attempt).answer == ROSTER_UNANSWERED)
            return process;
    }
    return NULL;
}

size_t roster_member_count(const struct roster *roster)
{
    size_t count = 0;
    while (count < roster->count && roster->processes[count].id != ROSTER_NO_ID)
        count++;
    return count;
}

static struct roster_key invitation_key(uint64_t job, uint64_t group)
{
    return roster_key(job, "invitation/%" PRIu64, group);
}

struct roster_invitation roster_invitation(const struct roster *roster, uint64_t group, int attempt)
{
    json_t *value = json_object_get(roster->entries, invitation_key(roster->job, group).text);
    struct roster_invitation invitation = { 0 };
    const char *answer;
    if (json_unpack(value, "{si ss ss}", "attempt", &invitation.attempt, "answer", &answer, "text",
                    &invitation.text) == 0 &&
        invitation.attempt == attempt) {
        for (size_t i = 0; i < COUNT_OF(answer_names); i++) {
            if (strcmp(answer, answer_names[i]) == 0)
                invitation.answer = (enum roster_answer)i;
        }
    }
    return invitation;
}

int roster_new_group(struct ring_client *client, uint64_t *group)
{
    return ring_registry_count(client, RECORD_GROUP_COUNTER, group);
}

int roster_tether(struct ring_client *client, uint64_t job, const struct roster_process *process,
                  int *fd)
{
    struct roster_key key = process_key(job, "present", process);
    return ring_request_fds(client, REQUEST(REQUEST_TETHER, .key = key.text),
                            RING_REGISTRY_TIMEOUT_MS, NULL, fd, 1);
}

int roster_present(struct ring_client *client, uint64_t job, const struct roster_process *process)
{
    struct roster_process entry = *process;
    entry.id = ROSTER_NO_ID;
    return ring_registry_put(client, process_key(job, "present", process).text,
                             process_pack(&entry), RING_REGISTRY_PINNED);
}

int roster_admit(struct ring_client *client, uint64_t job, const struct roster_process *process)
{
    return ring_registry_put(client, process_key(job, "admitted", process).text,
                             process_pack(process), RING_REGISTRY_PINNED);
}

int roster_dismiss(struct ring_client *client, uint64_t job, const struct roster_process *process)
{
    return ring_registry_put(client, process_key(job, "dismissed", process).text, json_true(),
                             RING_REGISTRY_HISTORY);
}

int roster_invite(struct ring_client *client, uint64_t job, uint64_t group,
                  struct roster_invitation invitation)
{
    json_t *value =
        json_pack("{si ss ss}", "attempt", invitation.attempt, "answer",
                  answer_names[invitation.answer], "text", invitation.text ? invitation.text : "");
    return ring_registry_put(client, invitation_key(job, group).text, value, RING_REGISTRY_HISTORY);
}

int roster_remove(struct ring_client *client, uint64_t job, const struct roster_process *process)
{
    static const char *const kinds[] = { "admitted", "dismissed", "present" };
    int result = 0;
    for (size_t i = 0; i < COUNT_OF(kinds) && result >= 0; i++)
        result = ring_registry_delete(client, process_key(job, kinds[i], process).text);
    if (result >= 0 && process->rank == 0)
        result = ring_registry_delete(client, invitation_key(job, process->group).text);
    return MIN(result, 0);
}

int roster_withdraw(struct ring_client *client, uint64_t job, const struct roster_process *process)
{
    /* Without "admitted", a "present" entry that still asked for admission would be invited. */
    struct roster_process idle = *process;
    idle.attempt = 0;
    int result = process->attempt ? roster_present(client, job, &idle) : 0;
    return result < 0 ? result : roster_remove(client, job, process);
}

int roster_stay(struct ring_client *client, uint64_t job, const char *node)
{
    return ring_registry_put(client, roster_key(job, "stayed/%s", node).text, json_true(),
                             RING_REGISTRY_HISTORY);
}

bool roster_stayed(const struct roster *roster, const char *node)
{
    return json_object_get(roster->entries, roster_key(roster->job, "stayed/%s", node).text) !=
           NULL;
}

int roster_tell(struct ring_client *client, uint64_t job, uint64_t group, const char *news,
                const char *text)
{
    int result =
        ring_registry_put(client, roster_key(job, "news/%" PRIu64, group).text,
                          json_pack("{ss so}", "news", news, "text", utf8_json_string(text)),
                          RING_REGISTRY_HISTORY | RING_REGISTRY_IF_ABSENT);
    return MIN(result, 0);
}

const json_t *roster_news(const struct roster *roster, uint64_t group)
{
    return json_object_get(roster->entries, roster_key(roster->job, "news/%" PRIu64, group).text);
}

int roster_open(struct ring_client *client, uint64_t job)
{
    int result =
        ring_registry_put_guarded(client, record_key(job, RECORD_OPENED, "").text, json_true(),
                                  RING_REGISTRY_PINNED, record_key(job, "", "").text, NULL);
    return MIN(result, 0);
}
