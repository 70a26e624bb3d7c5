/* A subscriber's end of the spools. */
#include "lib/store/reader.h"

#include <stdlib.h>

#include "lib/base/text.h"

/* A step's result when it has no event to report. */
enum {
    READ_ON = 1,
};

struct assembly {
    struct assembly *next;
    struct entry first;
    uint64_t filled;
    uint64_t span;
    alignas(16) unsigned char bytes[];
};

int reader_open(struct reader *reader, const struct store *store, unsigned slot, uint32_t interest,
                const char *channel, uint64_t live_from)
{
    *reader = (struct reader){
        .store = store,
        .slot = store_slot(store, slot),
        .live_from = live_from,
        .live_inbox = store->spools[SPOOL_INBOX].marks->visible,
        .interest = interest,
        .body = malloc(store->geometry.entry_bytes),
    };
    text_copy(reader->channel, sizeof reader->channel, channel ? channel : "");
    for (unsigned i = 0; i < SPOOL_COUNT; i++)
        reader->cursor[i] = reader->slot->read[i];
    return reader->body ? 0 : RING_ENOMEM;
}

/* Senders start their unfinished messages again in every view. */
static void drop_assemblies(struct reader *reader)
{
    while (reader->assemblies) {
        struct assembly *next = reader->assemblies->next;
        free(reader->assemblies);
        reader->assemblies = next;
    }
}

void reader_close(struct reader *reader)
{
    drop_assemblies(reader);
    free(reader->finished);
    free(reader->body);
    *reader = (struct reader){ 0 };
}

static bool same_message(const struct entry *a, const struct entry *b)
{
    return a->origin == b->origin && a->slot == b->slot && a->target == b->target &&
           a->lane_offset == b->lane_offset;
}

static struct assembly **find_assembly(struct reader *reader, const struct entry *part)
{
    struct assembly **link = &reader->assemblies;
    while (*link && !same_message(&(*link)->first, part))
        link = &(*link)->next;
    return link;
}

/* Copy a part into its message. One whose beginning is missing is ignored. */
static int add_part(struct reader *reader, const struct spool *spool, uint64_t offset,
                    const struct entry *part)
{
    struct assembly **link = find_assembly(reader, part);
    if (part->part_offset == 0) {
        struct record record;
        spool_read(spool, offset + sizeof *part, &record, sizeof record);
        if (!spool_holds(spool, offset))
            return RING_EOVERRUN;
        uint64_t span = record_span(&record);
        if (span > format_pad(RECORD_SPAN_MAX))
            return RING_EPROTOCOL;
        struct assembly *next = *link ? (*link)->next : NULL;
        struct assembly *fresh = realloc(*link, sizeof *fresh + span);
        if (!fresh)
            return RING_ENOMEM;
        *fresh = (struct assembly){ .next = next, .first = *part, .span = span };
        *link = fresh;
    }
    struct assembly *assembly = *link;
    if (!assembly || assembly->filled != part->part_offset)
        return 0;
    if (part->size > assembly->span - assembly->filled)
        return RING_EPROTOCOL;
    spool_read(spool, offset + sizeof *part, assembly->bytes + assembly->filled, part->size);
    assembly->filled += part->size;
    return spool_holds(spool, offset) ? 0 : RING_EOVERRUN;
}

/* The reader began in the middle of a message: gather the earlier parts that the spool still has.
 */
static int look_back(struct reader *reader, const struct spool *spool, uint64_t end,
                     const struct entry *part)
{
    uint64_t offset = spool->marks->tail;
    while (offset < end) {
        struct entry entry = spool_entry(spool, offset);
        int result = spool_holds(spool, offset) ? 0 : RING_EOVERRUN;
        if (result == 0 && entry.kind == ENTRY_PART && same_message(&entry, part))
            result = add_part(reader, spool, offset, &entry);
        if (result != 0 && result != RING_EOVERRUN)
            return result;
        offset = result == 0 ? offset + entry_span(&entry) : spool->marks->tail;
    }
    return 0;
}

static int read_part(struct reader *reader, const struct spool *spool, uint64_t offset,
                     struct ring_event *event)
{
    const struct entry *part = &reader->entry;
    bool last = part->count == 1;
    int result = 0;
    if (last && !*find_assembly(reader, part))
        result = look_back(reader, spool, offset, part);
    if (result == 0)
        result = add_part(reader, spool, offset, part);
    if (result != 0)
        return result;
    if (!last)
        return READ_ON;

    struct assembly **link = find_assembly(reader, part);
    struct assembly *assembly = *link;
    if (assembly) {
        *link = assembly->next;
        free(reader->finished);
        reader->finished = assembly;
    }
    if (assembly && assembly->filled == assembly->span) {
        reader->next = assembly->bytes;
        reader->end = assembly->bytes + assembly->span;
        return READ_ON;
    }
    /* Its beginning is no longer retained. That is no loss to a replay, which starts somewhere. */
    if (offset < (part->target == RING_ALL ? reader->live_from : reader->live_inbox))
        return READ_ON;
    *event = (struct ring_event){ .kind = RING_EVENT_GAP };
    return 0;
}

static int read_entry(struct reader *reader, const struct spool *spool, uint64_t offset,
                      struct ring_event *event)
{
    const struct entry *entry = &reader->entry;
    if ((entry->channel_mask & reader->interest) == 0)
        return READ_ON;
    if (entry->size > reader->store->geometry.entry_bytes)
        return RING_EPROTOCOL;
    if (entry->kind == ENTRY_PART)
        return read_part(reader, spool, offset, event);

    spool_read(spool, offset + sizeof *entry, reader->body, entry->size);
    if (!spool_holds(spool, offset))
        return RING_EOVERRUN;
    if (entry->kind == ENTRY_BATCH) {
        reader->next = reader->body;
        reader->end = reader->body + entry->size;
        return READ_ON;
    }
    drop_assemblies(reader);
    if (entry->kind == ENTRY_GAP) {
        *event = (struct ring_event){ .kind = RING_EVENT_GAP };
        return 0;
    }
    if (entry->kind != ENTRY_VIEW || offset < reader->live_from)
        return READ_ON;
    *event = (struct ring_event){
        .kind = RING_EVENT_VIEW,
        .view = entry->seq,
        .ranks = (const int *)(void *)reader->body,
        .rank_count = entry->size / sizeof(int32_t),
    };
    return 0;
}

/* Take the next entry of either spool. */
static int advance(struct reader *reader, struct ring_event *event)
{
    const struct spool *spools = reader->store->spools;
    /* In this order, so that an inbox entry older than a visible broadcast is seen too. */
    bool broadcast_ready = reader->cursor[SPOOL_BROADCAST] < spools[SPOOL_BROADCAST].marks->visible;
    bool inbox_ready = reader->cursor[SPOOL_INBOX] < spools[SPOOL_INBOX].marks->visible;
    if (!broadcast_ready && !inbox_ready)
        return RING_ETIMEOUT;

    enum spool_id id = SPOOL_BROADCAST;
    if (inbox_ready && spool_entry(&spools[SPOOL_INBOX], reader->cursor[SPOOL_INBOX]).seq <=
                           reader->cursor[SPOOL_BROADCAST])
        id = SPOOL_INBOX;
    if (inbox_ready && !spool_holds(&spools[SPOOL_INBOX], reader->cursor[SPOOL_INBOX]))
        return RING_EOVERRUN;

    uint64_t offset = reader->cursor[id];
    reader->entry = spool_entry(&spools[id], offset);
    if (!spool_holds(&spools[id], offset))
        return RING_EOVERRUN;
    int result = read_entry(reader, &spools[id], offset, event);
    if (result >= 0) {
        reader->cursor[id] = offset + entry_span(&reader->entry);
        atomic_store_explicit(&reader->slot->read[id], reader->cursor[id], memory_order_release);
    }
    return result;
}

static int read_record(struct reader *reader, struct ring_event *event)
{
    size_t left = (size_t)(reader->end - reader->next);
    const struct record *record = (const void *)reader->next;
    if (left < sizeof *record || record_span(record) > left || record->channel_size == 0)
        return RING_EPROTOCOL;
    const char *channel = (const char *)(record + 1);
    if (channel[record->channel_size - 1] != '\0')
        return RING_EPROTOCOL;
    reader->next += record_span(record);
    uint64_t seq = record_is_users(record) ? reader->entry.seq++ : 0;
    if ((record->channel_mask & reader->interest) == 0 ||
        (reader->channel[0] != '\0' && strcmp(channel, reader->channel) != 0))
        return READ_ON;

    atomic_store_explicit(&reader->slot->messages_read, ++reader->messages, memory_order_relaxed);
    bool broadcast = reader->entry.target == RING_ALL;
    *event = (struct ring_event){
        .kind = RING_EVENT_MESSAGE,
        .type = broadcast ? 'A' : 'B',
        .from = reader->entry.origin,
        .seq = broadcast ? seq : 0,
        .channel = channel,
        .data = channel + record->channel_size,
        .size = record->size,
    };
    return 0;
}

int reader_next(struct reader *reader, struct ring_event *event)
{
    int result = READ_ON;
    while (result == READ_ON)
        result = reader->next != reader->end ? read_record(reader, event) : advance(reader, event);
    return result;
}
