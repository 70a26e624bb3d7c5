/* What a job is made of. */
#include "jobs/core/shape.h"

#include <assert.h>
#include <string.h>

#include "lib/base/text.h"

const struct job_site *shape_add_site(struct job_shape *shape, const char *id, int rank,
                                      const char *name)
{
    struct job_site *site = must(malloc(sizeof *site));
    *site = (struct job_site){
        .number = (unsigned)shape->sites.count,
        .rank = rank,
        .name = must(strdup(name)),
        .spare = true,
    };
    text_copy(site->id, sizeof site->id, id);
    table_put(&shape->sites, site->number, site);
    return site;
}

/* Number the world's sites, and its processes at each. */
static void count_local_ranks(struct job_world *world, size_t site_count)
{
    struct tally {
        unsigned index;
        unsigned count;
    } *tallies = must(calloc(site_count, sizeof *tallies));
    unsigned seen = 0;
    for (size_t rank = 0; rank < world->size; rank++) {
        struct job_process *process = &world->processes[rank];
        struct tally *tally = &tallies[process->site->number];
        if (tally->count == 0)
            tally->index = seen++;
        process->site_index = tally->index;
        process->local_rank = tally->count++;
    }
    for (size_t rank = 0; rank < world->size; rank++)
        world->processes[rank].local_size = tallies[world->processes[rank].site->number].count;
    free(tallies);
}

const struct job_world *shape_add_world(struct job_shape *shape,
                                        const struct job_site *const *sites, size_t size)
{
    assert(size > 0);
    struct job_world *world = must(malloc(sizeof *world));
    *world = (struct job_world){
        .number = (unsigned)shape->worlds.count,
        .size = size,
        .processes = must(calloc(size, sizeof *world->processes)),
        .uninitialized = size,
        .running = size,
    };
    table_put(&shape->worlds, world->number, world);
    for (unsigned rank = 0; rank < size; rank++) {
        struct job_site *site = table_at(&shape->sites, sites[rank]->number);
        assert(site != NULL && !site->stopping);
        site->running++;
        site->spare = false;
        world->processes[rank] = (struct job_process){
            .world = world,
            .site = site,
            .number = (uint32_t)shape->processes.count,
            .rank = rank,
        };
        table_put(&shape->processes, shape->processes.count, &world->processes[rank]);
    }
    count_local_ranks(world, shape->sites.count);
    return world;
}

const struct job_site *shape_find_site(const struct job_shape *shape, int rank)
{
    for (size_t i = 0; i < shape->sites.count; i++) {
        const struct job_site *site = shape->sites.items[i];
        if (site->rank == rank && !site->stopping)
            return site;
    }
    return NULL;
}

static void destroy_site(void *item)
{
    struct job_site *site = item;
    free(site->name);
    free(site);
}

static void destroy_world(void *item)
{
    struct job_world *world = item;
    for (size_t rank = 0; rank < world->size; rank++)
        free(world->processes[rank].label);
    free(world->processes);
    free(world);
}

void shape_clear(struct job_shape *shape)
{
    table_clear(&shape->processes, NULL);
    table_clear(&shape->worlds, destroy_world);
    table_clear(&shape->sites, destroy_site);
}
