/* The layout of the memory that a node shares with its clients. */
#include "lib/store/store.h"

static uint64_t aligned(const struct store_geometry *geometry, uint64_t size)
{
    return roundup(size, (uint64_t)geometry->alignment);
}

static uint64_t spool_offset(const struct store_geometry *geometry, unsigned spool)
{
    return aligned(geometry, sizeof(struct store_header)) +
           spool * aligned(geometry, geometry->spool_bytes);
}

uint64_t store_size(const struct store_geometry *geometry)
{
    return spool_offset(geometry, SPOOL_COUNT);
}

uint64_t store_slot_size(const struct store_geometry *geometry)
{
    return aligned(geometry, sizeof(struct slot) + geometry->lane_bytes + geometry->overflow_bytes);
}

void store_format(void *memory, const struct store_geometry *geometry)
{
    struct store_header *header = memory;
    header->version = STORE_VERSION;
    header->geometry = *geometry;
}

void store_attach(struct store *store, void *memory)
{
    store->header = memory;
    store->geometry = store->header->geometry;
    const struct store_geometry *geometry = &store->geometry;
    for (unsigned i = 0; i < SPOOL_COUNT; i++) {
        store->spools[i] = (struct spool){
            .marks = &store->header->marks[i],
            .bytes = (unsigned char *)memory + spool_offset(geometry, i),
            .capacity = geometry->spool_bytes,
        };
    }
}
