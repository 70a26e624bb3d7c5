/* Telling the PMIx library of worlds. */
#include "jobs/pmix/worlds.h"

#include <err.h>
#include <pthread.h>
#include <sys/stat.h>

#include "jobs/core/record.h"
#include "jobs/pmix/names.h"
#include "jobs/protocol/pmi_format.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

enum {
    PATIENCE_MS = 600000, /* as Open MPI has with the other side of a port */
};

static uint64_t own_job;
static const char *own_node, *own_directory;

/* Adding waits for PMIx's own thread, which meanwhile must be able to find the others. */
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER, listing = PTHREAD_MUTEX_INITIALIZER;
static SLIST_HEAD(, world) worlds;

void worlds_open(uint64_t job, const char *node, const char *directory)
{
    own_job = job;
    own_node = node;
    own_directory = directory;
}

static uint32_t item(const struct world *world, const char *list, size_t index)
{
    return (uint32_t)json_integer_value(
        json_array_get(json_object_get(world->description, list), index));
}

static size_t count_of(const struct world *world, const char *list)
{
    return json_array_size(json_object_get(world->description, list));
}

static const char *node_name(const struct world *world, size_t index)
{
    const char *name =
        json_string_value(json_array_get(json_object_get(world->description, "nodes"), index));
    return name != NULL ? name : "";
}

const char *worlds_node(const struct world *world, uint32_t rank)
{
    return node_name(world, item(world, "ranks", rank));
}

static void check(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        errx(EXIT_FAILURE, "cannot %s: %s", what, PMIx_Error_string(status));
}

static void add_number(void *list, const char *key, uint32_t number)
{
    PMIx_Info_list_add(list, key, &number, PMIX_UINT32);
}

/* "a,b" and "0,2;1,3", from which the library works out who shares a node. */
static void add_maps(void *list, const struct world *world)
{
    char *nodes = NULL, *ranks = NULL, *map;
    size_t nodes_size, ranks_size;
    FILE *nodes_out = must(open_memstream(&nodes, &nodes_size));
    FILE *ranks_out = must(open_memstream(&ranks, &ranks_size));
    for (size_t node = 0; node < count_of(world, "nodes"); node++) {
        fprintf(nodes_out, "%s%s", node > 0 ? "," : "", node_name(world, node));
        const char *separator = node > 0 ? ";" : "";
        for (uint32_t rank = 0; rank < world->size; rank++) {
            if (item(world, "ranks", rank) == node) {
                fprintf(ranks_out, "%s%u", separator, rank);
                separator = ",";
            }
        }
    }
    fclose(nodes_out);
    fclose(ranks_out);
    check(PMIx_generate_regex(nodes, &map), "map the nodes");
    PMIx_Info_list_add(list, PMIX_NODE_MAP, map, PMIX_REGEX);
    free(map);
    check(PMIx_generate_ppn(ranks, &map), "map the ranks");
    PMIx_Info_list_add(list, PMIX_PROC_MAP, map, PMIX_REGEX);
    free(map);
    free(nodes);
    free(ranks);
}

static void add_ranks(void *list, const struct world *world)
{
    uint16_t *seen = must(calloc(count_of(world, "nodes") + 1, sizeof *seen));
    for (uint32_t rank = 0, program = 0, end = item(world, "programs", 0); rank < world->size;
         rank++) {
        if (rank == end)
            end += item(world, "programs", ++program);
        uint32_t node = item(world, "ranks", rank);
        uint16_t local_rank = node < count_of(world, "nodes") ? seen[node]++ : 0;
        void *own = must(PMIx_Info_list_start());
        PMIx_Info_list_add(own, PMIX_RANK, &rank, PMIX_PROC_RANK);
        add_number(own, PMIX_APPNUM, program);
        add_number(own, PMIX_NODEID, node);
        PMIx_Info_list_add(own, PMIX_HOSTNAME, node_name(world, node), PMIX_STRING);
        PMIx_Info_list_add(own, PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
        PMIx_Info_list_add(own, PMIX_NODE_RANK, &local_rank, PMIX_UINT16);
        pmix_data_array_t array;
        PMIx_Info_list_convert(own, &array);
        PMIx_Info_list_add(list, PMIX_PROC_DATA, &array, PMIX_DATA_ARRAY);
        PMIX_DATA_ARRAY_DESTRUCT(&array);
        PMIx_Info_list_release(own);
    }
    free(seen);
}

static void tell_library(const struct world *world)
{
    int local = 0;
    for (uint32_t rank = 0; rank < world->size; rank++)
        local += world->local[rank];
    struct bytes directory = { 0 };
    fields_add(&directory, "%s/%s", own_directory, world->name);
    void *list = must(PMIx_Info_list_start());
    PMIx_Info_list_add(list, PMIX_JOBID, world->name, PMIX_STRING);
    add_number(list, PMIX_JOB_SIZE, world->size);
    add_number(list, PMIX_UNIV_SIZE, (uint32_t)unsigned_at(world->description, "universe"));
    add_number(list, PMIX_MAX_PROCS, (uint32_t)unsigned_at(world->description, "universe"));
    add_number(list, PMIX_JOB_NUM_APPS, (uint32_t)count_of(world, "programs"));
    add_number(list, PMIX_NUM_NODES, (uint32_t)count_of(world, "nodes"));
    if (local > 0) {
        mkdir(directory.data, 0700);
        PMIx_Info_list_add(list, PMIX_TMPDIR, own_directory, PMIX_STRING);
        PMIx_Info_list_add(list, PMIX_NSDIR, directory.data, PMIX_STRING);
        PMIx_Info_list_add(list, PMIX_TDIR_RMCLEAN, &(bool){ true }, PMIX_BOOL);
    }
    add_maps(list, world);
    add_ranks(list, world);
    pmix_data_array_t array;
    PMIx_Info_list_convert(list, &array);
    check(PMIx_server_register_nspace(world->name, local, array.array, array.size, NULL, NULL),
          "register a world");
    PMIX_DATA_ARRAY_DESTRUCT(&array);
    PMIx_Info_list_release(list);
    bytes_clear(&directory);

    for (uint32_t rank = 0; rank < world->size; rank++) {
        pmix_proc_t process;
        PMIX_LOAD_PROCID(&process, world->name, rank);
        if (world->local[rank])
            check(PMIx_server_register_client(&process, geteuid(), getegid(), &world->numbers[rank],
                                              NULL, NULL),
                  "register a process");
    }
}

static unsigned number_in(const char *name)
{
    const char *at = strchr(name, '@');
    return at != NULL ? (unsigned)strtoul(at + 1, NULL, 10) : 0;
}

bool worlds_is_own(const char *name)
{
    pmix_nspace_t own;
    snprintf(own, sizeof own, PMI_NAMESPACE, own_job, number_in(name));
    return strcmp(name, own) == 0;
}

static json_t *fetch_description(const char *name)
{
    struct bytes text = { 0 };
    if (worlds_is_own(name)) {
        struct bytes answer =
            agent_ask(AGENT_ANY_PROCESS, "cmd=ringd_world world=%u\n", number_in(name));
        if (fields_get(&answer, "value") != NULL)
            bytes_append(&text, fields_get(&answer, "value"), strlen(fields_get(&answer, "value")));
        bytes_clear(&answer);
    } else {
        names_get_hidden(name, &text);
    }
    json_t *description = text.size > 0 ? json_loadb(text.data, text.size, 0, NULL) : NULL;
    bytes_clear(&text);
    return description;
}

static struct world *add(const char *name)
{
    json_t *description = fetch_description(name);
    if (description == NULL)
        return NULL;
    struct world *world = must(calloc(1, sizeof *world));
    PMIX_LOAD_NSPACE(world->name, name);
    world->foreign = !worlds_is_own(name);
    world->description = description;
    world->size = (uint32_t)count_of(world, "ranks");
    world->local = must(calloc(world->size + 1, sizeof *world->local));
    world->numbers = must(calloc(world->size + 1, sizeof *world->numbers));
    for (uint32_t rank = 0; rank < world->size; rank++) {
        world->local[rank] = !world->foreign && strcmp(worlds_node(world, rank), own_node) == 0;
        world->numbers[rank] = (uint32_t)unsigned_at(description, "first") + rank;
    }
    tell_library(world);
    pthread_mutex_lock(&listing);
    SLIST_INSERT_HEAD(&worlds, world, link);
    pthread_mutex_unlock(&listing);
    return world;
}

static const struct world *known(const char *name)
{
    pthread_mutex_lock(&listing);
    const struct world *world = SLIST_FIRST(&worlds);
    while (world != NULL && strcmp(world->name, name) != 0)
        world = SLIST_NEXT(world, link);
    pthread_mutex_unlock(&listing);
    return world;
}

const struct world *worlds_find(const char *name)
{
    const struct world *world = known(name);
    if (world != NULL)
        return world;
    pthread_mutex_lock(&adding);
    world = known(name);
    if (world == NULL)
        world = add(name);
    pthread_mutex_unlock(&adding);
    return world;
}

const struct world *worlds_await(const char *name)
{
    uint64_t deadline_ms = clock_deadline_ms(worlds_is_own(name) ? 0 : PATIENCE_MS);
    const struct world *world;
    for (unsigned pause_ms = 0;
         (world = worlds_find(name)) == NULL && clock_now_ms() < deadline_ms;)
        agent_pause(&pause_ms);
    return world;
}

void worlds_register_local(void)
{
    struct bytes answer = agent_ask(AGENT_ANY_PROCESS, "cmd=ringd_worlds\n");
    json_t *numbers = json_loads(fields_get(&answer, "value"), 0, NULL), *number;
    size_t i;
    json_array_foreach (numbers, i, number) {
        pmix_nspace_t name;
        snprintf(name, sizeof name, PMI_NAMESPACE, own_job, (unsigned)json_integer_value(number));
        worlds_find(name);
    }
    json_decref(numbers);
    bytes_clear(&answer);
}

uint32_t worlds_number(const pmix_proc_t *process)
{
    const struct world *world = known(process->nspace);
    return world != NULL && process->rank < world->size ? world->numbers[process->rank]
                                                        : AGENT_ANY_PROCESS;
}

void worlds_publish(const char *name)
{
    const struct world *world = worlds_find(name);
    if (world == NULL)
        return;
    char *text = must(json_dumps(world->description, JSON_COMPACT));
    names_put_hidden(world->name, text, strlen(text));
    free(text);
}

bool worlds_is_published(const struct world *world)
{
    struct bytes text = { 0 };
    bool found = names_get_hidden(world->name, &text);
    bytes_clear(&text);
    return found;
}
