/* Who may ask what. */
#include "daemon/jobs/rights.h"

#include <grp.h>

#include "jobs/core/record.h"
#include "jobs/core/sweep.h"
#include "jobs/protocol/shipment.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

enum {
    /* For a record that the client has heard of from another node, ahead of this one's copy. */
    RECORD_PATIENCE_MS = 2000,
    OWNERS_MAX = 16384,
};

enum verdict {
    VERDICT_YES,
    VERDICT_NO,
    VERDICT_UNKNOWN, /* there is no such job in this node's copy */
};

int rights_open(struct rights *rights, sd_event *loop, struct error *error)
{
    callers_open(&rights->callers, loop);
    rights->owners = must(json_object());
    if (!rights->enforced || rights->admin_group[0] == '\0')
        return 0;
    const struct group *group = getgrnam(rights->admin_group);
    if (!group)
        return error_set(error, "admin_group: there is no group %s; add it with groupadd",
                         rights->admin_group);
    rights->admin_gid = group->gr_gid;
    return 0;
}

void rights_close(struct rights *rights)
{
    callers_close(&rights->callers);
    json_decref(rights->owners);
    rights->owners = NULL;
}

static bool is_administrator(const struct rights *rights, const struct local_client *client)
{
    return !rights->enforced || client->peer.uid == 0 ||
           (rights->admin_group[0] != '\0' && callers_is_in_group(client, rights->admin_gid));
}

static const char *user_of(const struct local_client *client)
{
    return client->peer.uid == 0 ? "root" : client->name.text;
}

static struct account_name account_of(const char *user)
{
    struct account_name account = { "" };
    if (account_is_name(user, strlen(user)))
        text_copy(account.text, sizeof account.text, account_of_user(user));
    return account;
}

struct account_name rights_owner(const struct replica *replica, uint64_t job)
{
    json_t *record = replica_find_own(replica, record_key(job, "", "").text);
    struct account_name owner = account_of(text_at(record, "user"));
    json_decref(record);
    return owner;
}

/* A list may have thousands of a job's keys, and its record may be large. */
static struct account_name owner_of(const struct rights *rights, uint64_t job)
{
    struct record_key key = record_key(job, "", "");
    json_int_t revision =
        number_at(operations_find_own(&rights->replica->registry.table, key.text), "revision");
    if (number_at(json_object_get(rights->owners, key.text), "revision") != revision) {
        if (json_object_size(rights->owners) >= OWNERS_MAX)
            json_object_clear(rights->owners);
        json_object_set_new(rights->owners, key.text,
                            json_pack("{sI ss}", "revision", revision, "account",
                                      rights_owner(rights->replica, job).text));
    }
    return account_of(text_at(json_object_get(rights->owners, key.text), "account"));
}

static bool has_record(const struct rights *rights, uint64_t job)
{
    return operations_find_own(&rights->replica->registry.table, record_key(job, "", "").text);
}

/* The job in a key such as "job/7", "roster/7/..." or "io/file/7/..."; or 0. A number has one
 * spelling. */
static uint64_t job_in(const char *key)
{
    const char *number = strchr(key, '/');
    if (strncmp(key, "io/", 3) == 0)
        number = strchr(number + 1, '/');
    else if (strncmp(key, "job/", 4) != 0 && strncmp(key, "roster/", 7) != 0)
        return 0;
    size_t digits = number ? strspn(++number, "0123456789") : 0;
    bool is_number = digits > 0 && digits < 19 && number[0] != '0' &&
                     (number[digits] == '\0' || number[digits] == '/');
    return is_number ? strtoull(number, NULL, 10) : 0;
}

/* What only a job's owner may read. That a job is traced is no secret. */
static bool is_private(const char *key)
{
    return job_in(key) != 0 && strncmp(key, "job/", 4) != 0 && strncmp(key, "io/job/", 7) != 0;
}

static enum verdict refuse_all_but_administrators(const struct rights *rights, struct error *why)
{
    if (rights->admin_group[0] != '\0')
        error_set(why, "that is for administrators: root, and the group %s", rights->admin_group);
    else
        error_set(why,
                  "that is for administrators; use sudo, or have admin_group set in ringd.conf");
    return VERDICT_NO;
}

static enum verdict judge_job(const struct rights *rights, const struct local_client *client,
                              uint64_t job, struct error *why)
{
    if (job == 0)
        return refuse_all_but_administrators(rights, why);
    if (!has_record(rights, job)) {
        error_set(why, "there is no job %" PRIu64 " of yours; see \"ringctl jobs\"", job);
        return client->job == job ? VERDICT_YES : VERDICT_UNKNOWN;
    }
    struct account_name owner = owner_of(rights, job);
    if (owner.text[0] != '\0' && strcmp(owner.text, account_of(user_of(client)).text) == 0)
        return VERDICT_YES;
    error_set(why, "job %" PRIu64 " is %s's; only its owner or an administrator may do that", job,
              strcmp(owner.text, ACCOUNT_OF_SERVICE) == 0 ? "root"
              : owner.text[0] != '\0'                     ? owner.text
                                                          : "nobody");
    return VERDICT_NO;
}

/* A name belongs to the job in its value. A put that is not if_absent, or a delete, must find one
 * of the client's here, or it could hit a name that is just being taken. */
static enum verdict judge_name(const struct rights *rights, const struct local_client *client,
                               struct error *why)
{
    const struct request *request = &client->request;
    json_t *before = replica_find_own(rights->replica, request->key);
    json_t *after = json_loads(request->value, 0, NULL);
    bool puts = request->op == REQUEST_REGISTRY_PUT;
    enum verdict verdict = VERDICT_YES;
    if (request->clears)
        verdict = refuse_all_but_administrators(rights, why);
    if (verdict == VERDICT_YES && puts)
        verdict = judge_job(rights, client, record_number(after), why);
    if (verdict == VERDICT_YES && !(puts && request->if_absent))
        verdict = judge_job(rights, client, record_number(before), why);
    json_decref(after);
    json_decref(before);
    return verdict;
}

/* ringctl takes a lease with no record for a job of release 0.1.0, and believes its user. The
 * record may go first. */
static enum verdict judge_lease(const struct rights *rights, const struct request *request,
                                uint64_t job, struct error *why)
{
    if (!has_record(rights, job))
        return VERDICT_UNKNOWN;
    json_t *lease = json_loads(request->value, 0, NULL);
    const char *user = text_at(lease, "user");
    bool is_true =
        user[0] == '\0' || strcmp(account_of(user).text, owner_of(rights, job).text) == 0;
    json_decref(lease);
    error_set(why, "that is no lease of job %" PRIu64 ", since it names another user", job);
    return is_true ? VERDICT_YES : VERDICT_NO;
}

static enum verdict judge_write(const struct rights *rights, const struct local_client *client,
                                struct error *why)
{
    const struct request *request = &client->request;
    if (strncmp(request->key, RECORD_NAMES, strlen(RECORD_NAMES)) == 0)
        return judge_name(rights, client, why);
    uint64_t job = job_in(request->key);
    enum verdict verdict = judge_job(rights, client, job, why);
    if (verdict == VERDICT_YES && request->op == REQUEST_REGISTRY_PUT &&
        strcmp(request->key, record_key(job, RECORD_LEASE, "").text) == 0)
        return judge_lease(rights, request, job, why);
    if (job != 0 && !has_record(rights, job) &&
        strcmp(request->key, record_key(job, "", "").text) == 0)
        error_set(why, "its number is not this connection's, as after a restart of ringd; run the "
                       "command again");
    return verdict;
}

static uint64_t job_of_tunnel(const struct request *request)
{
    /* The file server's id would read as a site of job 1. */
    uint64_t job =
        strcmp(request->key, SHIPMENT_SERVER) != 0 ? record_job_of_site(request->key) : 0;
    return job != 0 ? job : (uint64_t)request->job;
}

/* Without a job it leads only to the client's own files. A granted site's id is known beforehand.
 */
static enum verdict judge_tunnel(const struct rights *rights, const struct local_client *client,
                                 struct error *why)
{
    const struct request *request = &client->request;
    uint64_t job = job_of_tunnel(request);
    if (request->create && record_site_is_granted(request->key))
        return refuse_all_but_administrators(rights, why);
    enum verdict verdict = job != 0 ? judge_job(rights, client, job, why) : VERDICT_YES;
    return verdict == VERDICT_UNKNOWN && !request->create ? VERDICT_YES : verdict;
}

/* With no default, so that the compiler names a request that is left out. */
static enum verdict judge(const struct rights *rights, const struct local_client *client,
                          struct error *why)
{
    const struct request *request = &client->request;
    switch (request->op) {
    case REQUEST_INVITE:
    case REQUEST_LEAVE:
    case REQUEST_EVICT:
    case REQUEST_REKEY:
    case REQUEST_OP_COUNT:
        return refuse_all_but_administrators(rights, why);
    case REQUEST_TUNNEL:
        return judge_tunnel(rights, client, why);
    case REQUEST_TETHER:
        return judge_job(rights, client, job_in(request->key), why);
    case REQUEST_REGISTRY_PUT:
    case REQUEST_REGISTRY_DELETE:
        return judge_write(rights, client, why);
    case REQUEST_REGISTRY_COUNT:
        return strcmp(request->key, RECORD_COUNTER) == 0 ||
                       strcmp(request->key, RECORD_GROUP_COUNTER) == 0
                   ? VERDICT_YES
                   : refuse_all_but_administrators(rights, why);
    case REQUEST_REGISTRY_GET:
    case REQUEST_REGISTRY_LIST:
    case REQUEST_REGISTRY_WAIT:
        /* The screen would leave it out anyway; this says why. */
        return is_private(request->key) &&
                       judge_job(rights, client, job_in(request->key), why) == VERDICT_NO
                   ? VERDICT_NO
                   : VERDICT_YES;
    case REQUEST_ATTACH:
    case REQUEST_SLOT:
    case REQUEST_SUBSCRIBE:
    case REQUEST_STATUS:
    case REQUEST_WAIT:
    case REQUEST_HOLD:
    case REQUEST_AWAIT_LEAVE:
    case REQUEST_ACCESS:
    case REQUEST_KV_COMMIT:
    case REQUEST_KV_GET:
    case REQUEST_KV_LIST:
    case REQUEST_KV_WATCH:
    case REQUEST_LOCK:
    case REQUEST_RENEW:
    case REQUEST_UNLOCK:
    case REQUEST_LOCKS:
    case REQUEST_BARRIER:
    case REQUEST_UNBARRIER:
        break;
    }
    return VERDICT_YES;
}

static uint64_t job_of_record_put(const struct request *request)
{
    uint64_t job = request->op == REQUEST_REGISTRY_PUT ? job_in(request->key) : 0;
    return job != 0 && strcmp(request->key, record_key(job, "", "").text) == 0 ? job : 0;
}

/* A site's id decides whose account a tunnel or a grant gets. */
static bool has_own_sites(const json_t *record, uint64_t job)
{
    const json_t *key = json_object_get(record_plan(record), "key"), *site;
    bool own = json_is_array(record_sites(record)) &&
               (key == NULL || record_job_of_site(text_at(record_plan(record), "key")) == job);
    size_t i;
    json_array_foreach (record_sites(record), i, site)
        own = own && record_job_of_site(text_at(site, "id")) == job;
    return own;
}

/* A record keeps its first user. The dealer writes it back under the number that it has inside. */
static bool sign_record(const struct rights *rights, struct local_client *client, uint64_t job)
{
    json_t *before = replica_find_own(rights->replica, client->request.key);
    json_t *record = json_loads(client->request.value, 0, NULL);
    bool is_sound =
        record_number(record) == job && has_own_sites(record, job) && sweep_is_bounded(record);
    if (json_is_object(record)) {
        json_object_set_new(record, "user",
                            json_string(before ? text_at(before, "user") : user_of(client)));
        char *text = must(json_dumps(record, JSON_COMPACT));
        json_object_set_new(client->request_json, "value", json_string(text));
        client->request.value = text_at(client->request_json, "value");
        free(text);
    }
    json_decref(record);
    json_decref(before);
    return is_sound || !rights->enforced;
}

static bool needs_name(const struct rights *rights, const struct request *request)
{
    if (request->op == REQUEST_TUNNEL || job_of_record_put(request) != 0)
        return true;
    return rights->enforced &&
           (request->op == REQUEST_TETHER || request->op == REQUEST_ACCESS ||
            (request->op >= REQUEST_REGISTRY_PUT && request->op <= REQUEST_REGISTRY_WAIT));
}

static bool await_record(const struct rights *rights, struct local_client *client)
{
    if (client->patience_ms == 0)
        client->patience_ms = clock_deadline_ms(RECORD_PATIENCE_MS);
    replica_wake_by(rights->replica, client->patience_ms);
    return clock_left_ms(client->patience_ms) > 0;
}

static bool is_write(const struct request *request)
{
    return request->op == REQUEST_REGISTRY_PUT || request->op == REQUEST_REGISTRY_DELETE;
}

bool rights_admit(struct rights *rights, struct local_client *client, local_handler *again,
                  void *context)
{
    const struct request *request = &client->request;
    const struct replica *replica = rights->replica;
    bool is_behind = is_write(request) && membership_quorate(replica->membership) &&
                     !registry_is_current(&replica->registry) && !replica->registry.transfer.stuck;
    if (is_behind || (needs_name(rights, request) && client->peer.uid != 0 &&
                      !callers_name(&rights->callers, client))) {
        local_defer(client, again, context);
        return false;
    }
    struct error why;
    enum verdict verdict =
        is_administrator(rights, client) ? VERDICT_YES : judge(rights, client, &why);
    if (verdict == VERDICT_UNKNOWN && await_record(rights, client)) {
        local_defer(client, again, context);
        return false;
    }
    uint64_t job = verdict == VERDICT_YES ? job_of_record_put(request) : 0;
    if (job != 0 && (rights->enforced || !has_record(rights, job)) &&
        !sign_record(rights, client, job)) {
        verdict = VERDICT_NO;
        error_set(&why, "that is no record of job %" PRIu64 "; use this release's ringctl", job);
    }
    if (verdict == VERDICT_YES)
        local_resume(client);
    else
        local_fail(client, "%s", why.text);
    return verdict == VERDICT_YES;
}

struct account_name rights_account_for(const struct rights *rights,
                                       const struct local_client *client)
{
    uint64_t job = job_of_tunnel(&client->request);
    return job != 0 && has_record(rights, job) ? owner_of(rights, job)
                                               : account_of(user_of(client));
}

void rights_serve_access(const struct rights *rights, struct local_client *client)
{
    struct error why;
    bool refused = !is_administrator(rights, client) &&
                   judge_job(rights, client, (uint64_t)client->request.job, &why) == VERDICT_NO;
    local_reply(client, json_pack("{ss*}", "refusal", refused ? why.text : NULL));
}

/* Besides the plan's secret, its programs have variables, and the ports of spawns. */
static json_t *without_secrets(const json_t *value)
{
    json_t *record = json_loads(json_string_value(value), 0, NULL), *world;
    size_t i;
    json_object_del(record_plan(record), "secret");
    json_array_foreach (json_object_get(record_plan(record), "worlds"), i, world)
        json_object_del(world, "programs");
    char *text = json_dumps(record, JSON_COMPACT);
    json_t *screened = json_string(text);
    free(text);
    json_decref(record);
    return screened;
}

json_t *rights_screen(void *context, const struct local_client *client, const char *key,
                      json_t *value)
{
    const struct rights *rights = context;
    const char *text = json_string_value(value);
    bool has_secrets =
        record_job_of_key(key) != 0 && (strstr(text, "\"secret\"") || strstr(text, "\"programs\""));
    struct error why;
    if ((!has_secrets && !is_private(key)) || is_administrator(rights, client) ||
        judge_job(rights, client, job_in(key), &why) == VERDICT_YES)
        return json_incref(value);
    return has_secrets ? without_secrets(value) : NULL;
}
