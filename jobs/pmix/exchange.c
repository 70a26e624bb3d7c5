/* What PMIx's servers exchange. */
#include "jobs/pmix/exchange.h"

#include <sodium.h>

#include "jobs/pmix/names.h"
#include "jobs/pmix/worlds.h"
#include "lib/base/alloc.h"
#include "lib/base/object.h"

#define ADDRESSES "addresses"

enum {
    DIGEST_BYTES = 16,
};

struct call {
    pmix_proc_t *processes;
    size_t count;
    struct bytes data;             /* this server's, and then all that was asked for */
    char key[4 * DIGEST_BYTES];    /* of a collective's posts */
    pmix_modex_cbfunc_t with_data; /* one of these two */
    pmix_op_cbfunc_t without;
    void *token;
};

struct member {
    const struct world *world;
    uint32_t rank;
};

static struct call *make_call(const pmix_proc_t *processes, size_t count, const char *data,
                              size_t size, struct call call)
{
    call.processes =
        memcpy(must(calloc(count + 1, sizeof *processes)), processes, count * sizeof *processes);
    call.count = count;
    if (size > 0)
        bytes_append(&call.data, data, size);
    return memcpy(must(malloc(sizeof call)), &call, sizeof call);
}

static void release(void *argument)
{
    struct call *call = argument;
    free(call->processes);
    bytes_clear(&call->data);
    free(call);
}

static void conclude(struct call *call, pmix_status_t status)
{
    if (call->with_data != NULL) {
        call->with_data(status, call->data.data, call->data.size, call->token, release, call);
    } else {
        call->without(status, call->token);
        release(call);
    }
}

static void post(struct member member, const char *key, const struct bytes *data)
{
    char *word = agent_encode(data->data, data->size);
    agent_agreed(agent_ask(member.world->numbers[member.rank], "cmd=ringd_post key=%s value=%s\n",
                           key, word));
    free(word);
}

/* `from` is a comma list of processes of this job. */
static void await(const char *from, const char *key, struct bytes *data)
{
    struct bytes answer =
        agent_ask(AGENT_ANY_PROCESS, "cmd=ringd_await key=%s from=%s\n", key, from);
    agent_decode(fields_get(&answer, "value"), data);
    bytes_clear(&answer);
}

static struct bytes name_of(struct member member, const char *key)
{
    struct bytes name = { 0 };
    fields_add(&name, "%s/%u/%s", member.world->name, member.rank, key);
    return name;
}

static void publish(struct member member, const char *key, const struct bytes *data)
{
    struct bytes name = name_of(member, key);
    names_put_hidden(name.data, data->data, data->size);
    bytes_clear(&name);
}

/* Append one member's post. It may be empty if that has ended. */
static void fetch(struct member member, const char *key, struct bytes *data)
{
    struct bytes name = { 0 };
    if (member.world->foreign) {
        name = name_of(member, key);
        for (unsigned pause_ms = 0;
             !names_get_hidden(name.data, data) && worlds_is_published(member.world);)
            agent_pause(&pause_ms);
    } else {
        fields_add(&name, "%u", member.world->numbers[member.rank]);
        await(name.data, key, data);
    }
    bytes_clear(&name);
}

static void *post_addresses(void *argument)
{
    struct call *call = argument;
    post((struct member){ worlds_find(call->processes->nspace), call->processes->rank }, ADDRESSES,
         &call->data);
    release(call);
    return NULL;
}

static void on_committed(pmix_status_t status, char *data, size_t size, void *argument)
{
    struct call *call = argument;
    if (status == PMIX_SUCCESS && size > 0)
        bytes_append(&call->data, data, size);
    agent_begin(post_addresses, call);
}

void exchange_offer(const pmix_proc_t *process)
{
    struct call *call = make_call(process, 1, NULL, 0, (struct call){ 0 });
    if (PMIx_server_dmodex_request(process, on_committed, call) != PMIX_SUCCESS)
        release(call);
}

/* Asked about a world as a whole, the library only needs to have been told of it. */
static void *fetch_addresses(void *argument)
{
    struct call *call = argument;
    struct member member = { worlds_find(call->processes->nspace), call->processes->rank };
    bool is_rank = member.world != NULL && member.rank < member.world->size;
    if (is_rank)
        fetch(member, ADDRESSES, &call->data);
    bool found = is_rank ? call->data.size > 0 : member.world != NULL;
    conclude(call, found ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND);
    return NULL;
}

static pmix_status_t on_direct_modex(const pmix_proc_t *process, const pmix_info_t info[],
                                     size_t count, pmix_modex_cbfunc_t done, void *token)
{
    (void)info;
    (void)count;
    agent_begin(fetch_addresses,
                make_call(process, 1, NULL, 0, (struct call){ .with_data = done, .token = token }));
    return PMIX_SUCCESS;
}

/* A job's name in PMIx is what stands before the '@' of its worlds'. */
static bool is_of_another_job(const char *name, const char *own)
{
    return strncmp(name, own, strcspn(own, "@") + 1) != 0;
}

/* Another job can learn of this one's worlds only from the ring. Returns whether there is one. */
static bool introduce(const struct call *call)
{
    bool mixed = false;
    for (size_t i = 1; i < call->count; i++)
        mixed |= is_of_another_job(call->processes[i].nspace, call->processes->nspace);
    for (size_t i = 0; mixed && i < call->count; i++) {
        const char *name = call->processes[i].nspace;
        if (worlds_is_own(name) && (i == 0 || strcmp(name, call->processes[i - 1].nspace) != 0))
            worlds_publish(name);
    }
    return mixed;
}

/* Append each as a struct member. Returns false if one is unknown. */
static bool list_members(const struct call *call, struct bytes *members)
{
    for (const pmix_proc_t *each = call->processes; each < call->processes + call->count; each++) {
        const struct world *world = worlds_await(each->nspace);
        bool all = each->rank == PMIX_RANK_WILDCARD;
        if (world == NULL || (!all && each->rank >= world->size))
            return false;
        for (uint32_t rank = all ? 0 : each->rank; rank < (all ? world->size : each->rank + 1);
             rank++)
            bytes_append(members, &(struct member){ world, rank }, sizeof(struct member));
    }
    return true;
}

static void publish_addresses(struct member member)
{
    struct bytes addresses = { 0 };
    fetch(member, ADDRESSES, &addresses);
    publish(member, ADDRESSES, &addresses);
    bytes_clear(&addresses);
}

/* Whether this is the first member to be seen of its server, which posts in that one's name. */
static bool leads(json_t *servers, struct member member)
{
    struct bytes server = { 0 };
    fields_add(&server, "%.*s %s", (int)strcspn(member.world->name, "@"), member.world->name,
               worlds_node(member.world, member.rank));
    bool is_first = json_object_get(servers, server.data) == NULL;
    json_object_set_new(servers, server.data, json_true());
    bytes_clear(&server);
    return is_first;
}

static void gather(struct call *call, const struct member *members, size_t count, bool mixed)
{
    json_t *servers = must(json_object());
    struct bytes from = { 0 }, foreign = { 0 };
    for (const struct member *member = members; member < members + count; member++) {
        if (mixed && member->world->local[member->rank])
            publish_addresses(*member);
        if (!leads(servers, *member))
            continue;
        if (member->world->local[member->rank])
            post(*member, call->key, &call->data);
        if (member->world->local[member->rank] && mixed)
            publish(*member, call->key, &call->data);
        if (member->world->foreign) {
            bytes_append(&foreign, member, sizeof *member);
        } else {
            fields_add(&from, "%u", member->world->numbers[member->rank]);
            from.data[from.size - 1] = ',';
        }
    }
    bytes_append(&from, "", 1);
    bytes_clear(&call->data);
    await(from.data, call->key, &call->data);
    for (size_t i = 0; i < foreign.size / sizeof *members; i++)
        fetch(((const struct member *)(void *)foreign.data)[i], call->key, &call->data);
    bytes_clear(&from);
    bytes_clear(&foreign);
    json_decref(servers);
}

static void *take_part(void *argument)
{
    struct call *call = argument;
    struct bytes members = { 0 };
    bool mixed = introduce(call), known = list_members(call, &members);
    if (known)
        gather(call, (void *)members.data, members.size / sizeof(struct member), mixed);
    bytes_clear(&members);
    conclude(call, known ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND);
    return NULL;
}

static int compare(const void *left, const void *right)
{
    const pmix_proc_t *a = left, *b = right;
    int order = strcmp(a->nspace, b->nspace);
    return order != 0 ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

/* Every server of one group sees the same collectives, so each can number them by itself. Only
 * PMIx's own thread comes here. */
static pmix_status_t begin_collective(struct call *call)
{
    static json_t *rounds;
    if (rounds == NULL)
        rounds = must(json_object());
    qsort(call->processes, call->count, sizeof *call->processes, compare);
    struct bytes group = { 0 };
    for (size_t i = 0; i < call->count; i++)
        fields_add(&group, "%s/%u", call->processes[i].nspace, call->processes[i].rank);
    unsigned char digest[DIGEST_BYTES];
    char name[2 * DIGEST_BYTES + 1];
    crypto_generichash(digest, sizeof digest, (void *)group.data, group.size, NULL, 0);
    bytes_clear(&group);
    long long round = number_at(rounds, sodium_bin2hex(name, sizeof name, digest, sizeof digest));
    json_object_set_new(rounds, name, json_integer(round + 1));
    snprintf(call->key, sizeof call->key, "%s-%lld", name, round);
    agent_begin(take_part, call);
    return PMIX_SUCCESS;
}

/* The data is this server's to free. */
static pmix_status_t on_fence(const pmix_proc_t processes[], size_t count, const pmix_info_t info[],
                              size_t info_count, char *data, size_t size, pmix_modex_cbfunc_t done,
                              void *token)
{
    (void)info;
    (void)info_count;
    struct call *call =
        make_call(processes, count, data, size, (struct call){ .with_data = done, .token = token });
    free(data);
    return begin_collective(call);
}

static pmix_status_t on_connect(const pmix_proc_t processes[], size_t count,
                                const pmix_info_t info[], size_t info_count, pmix_op_cbfunc_t done,
                                void *token)
{
    (void)info;
    (void)info_count;
    return begin_collective(
        make_call(processes, count, NULL, 0, (struct call){ .without = done, .token = token }));
}

void exchange_serve(pmix_server_module_t *module)
{
    module->fence_nb = on_fence;
    module->direct_modex = on_direct_modex;
    module->connect = module->disconnect = on_connect;
}
