/* Tethers. */
#include "daemon/jobs/tethers.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

#include "daemon/shortage.h"
#include "jobs/core/record.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define GONE_KEYS "job/*" RECORD_GONE "*"
#define PRESENT_KEYS "roster/*/present/*"

enum {
    SETTLE_MS = 2000, /* for a write that its process made just before it died */
};

struct name {
    char text[SOCKET_NAME_SIZE];
};

/* A name is its key with '+' for '/'. */
static struct name respell(const char *text, char from, char to)
{
    struct name name;
    text_copy(name.text, sizeof name.text, text);
    for (char *at = name.text; (at = strchr(at, from));)
        *at = to;
    return name;
}

static bool matches(const char *pattern, const char *key)
{
    return fnmatch(pattern, key, FNM_PATHNAME) == 0 && strlen(key) < SOCKET_NAME_SIZE &&
           !strchr(key, '+');
}

void tethers_serve(struct tethers *tethers, struct local_client *client)
{
    const char *key = client->request.key;
    struct error error;
    if (!matches(GONE_KEYS, key) && !matches(PRESENT_KEYS, key)) {
        local_fail(client, "that key takes no tether");
        return;
    }
    if (shortage_check(CLAIM_WORK, &error) != 0) {
        local_fail(client, "%s", error.text);
        return;
    }
    /* The answer to an earlier request may have been lost with its daemon. */
    struct name name = respell(key, '/', '+');
    if (!sockets_find(tethers->sockets, name.text))
        sockets_remove(tethers->sockets, name.text);
    int fd = sockets_listen(tethers->sockets, name.text, NULL);
    if (fd < 0) {
        local_fail(client, "cannot make a socket in %s: %s", tethers->sockets->directory,
                   shortage_explain(errno));
        return;
    }
    json_object_del(tethers->dead, name.text);
    local_reply_fds(client, NULL, &fd, 1);
    close(fd);
}

void tethers_note_death(struct tethers *tethers, const char *name)
{
    if (!tethers->dead)
        tethers->dead = must(json_object());
    json_object_set_new(tethers->dead, name, json_integer(0));
}

static json_t *find(void *replica, const char *key)
{
    return replica_find_own(replica, key);
}

static bool is_holder(struct replica *replica, const char *key)
{
    const struct record_source source = { record_job_of_key(key), find, replica };
    json_t *record = find(replica, record_key(source.job, "", "").text);
    char holder[RECORD_ID_SIZE];
    record_holder(&source, record, holder);
    bool holds = record_is_running(record) &&
                 strcmp(record_key(source.job, RECORD_GONE, holder).text, key) == 0;
    json_decref(record);
    return holds;
}

/* The operation that the registry still lacks, or NULL. */
static json_t *news_of(struct replica *replica, const char *key)
{
    bool exists = operations_find_own(&replica->registry.table, key) != NULL;
    if (matches(PRESENT_KEYS, key))
        return exists ? json_pack("{ss ss}", "op", "delete", "key", key) : NULL;
    if (exists || !is_holder(replica, key))
        return NULL;
    return json_pack("{ss ss so sb sb ss}", "op", "put", "key", key, "value",
                     json_sprintf("{\"node\":\"%s\"}", replica->membership->self.name),
                     REGISTRY_FLAG_HISTORY, true, REGISTRY_FLAG_PINNED, true, "guard",
                     record_key(record_job_of_key(key), "", "").text);
}

/* A machine that has restarted has lost its sockets together with their processes. */
static void reconcile(struct tethers *tethers)
{
    struct replica *replica = tethers->replica;
    const char *key;
    json_t *entry;
    json_object_foreach (replica->registry.table.entries[KIND_HISTORY], key, entry) {
        json_t *process = matches(PRESENT_KEYS, key) ? find(replica, key) : NULL;
        struct name name = respell(key, '/', '+');
        if (strcmp(text_at(process, "node"), replica->membership->self.name) == 0 &&
            !sockets_find(tethers->sockets, name.text))
            tethers_note_death(tethers, name.text);
        json_decref(process);
    }
    tethers->reconciled = true;
}

void tethers_step(struct tethers *tethers, uint64_t now_ms)
{
    if (!tethers->reconciled)
        reconcile(tethers);
    const char *name;
    json_t *quiet_ms;
    void *next;
    json_object_foreach_safe (tethers->dead, next, name, quiet_ms) {
        json_t *news = news_of(tethers->replica, respell(name, '+', '/').text);
        if (news || json_integer_value(quiet_ms) == 0)
            json_integer_set(quiet_ms, (json_int_t)now_ms);
        if (news) {
            replica_post_own(tethers->replica, news);
        } else if (now_ms >= (uint64_t)json_integer_value(quiet_ms) + SETTLE_MS) {
            sockets_remove(tethers->sockets, name);
            json_object_del(tethers->dead, name);
        }
    }
}

void tethers_close(struct tethers *tethers)
{
    json_decref(tethers->dead);
}
