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

/* Where an entry can be read, and where it was delivered: the same, unless it has been moved. */
struct place {
    const struct spool *from;
    uint64_t at;
    enum spool_id id;
    uint64_t offset;
};

int reader_open(struct reader *reader, const struct store *store, struct slot *slot,
                uint32_t interest, const char *channel, uint64_t live_from)
{
    *reader = (struct reader){
        .store = store,
        .slot = slot,
        .live_from = live_from,
        .live_inbox = store->spools[SPOOL_INBOX].marks->visible,
        .overflow_cursor = slot->overflow_read,
        .filter = filter_make(interest, channel),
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
    if (!spool_holds(spool, offset))
        return RING_EOVERRUN;
    assembly->filled += part->size;
    return 0;
}

/* The reader began in the middle of a message: gather the earlier parts that the spool
 * still has. */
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

static int read_part(struct reader *reader, const struct place *place, struct ring_event *event)
{
    const struct entry *part = &reader->entry;
    bool last = part->count == 1;
    int result = 0;
    if (last && !*find_assembly(reader, part))
        result = look_back(reader, &reader->store->spools[place->id], place->offset, part);
    if (result == 0)
        result = add_part(reader, place->from, place->at, part);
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
    if (place->offset < (part->target == RING_ALL ? reader->live_from : reader->live_inbox))
        return READ_ON;
    *event = (struct ring_event){ .kind = RING_EVENT_GAP };
    return 0;
}

static bool distrusts(const struct reader *reader)
{
    return reader->wary && reader->entry.slot != STORE_SLOT_OF_DAEMON;
}

static int read_entry(struct reader *reader, const struct place *place, struct ring_event *event)
{
    const struct entry *entry = &reader->entry;
    if (!filter_admits(reader->filter, entry))
        return READ_ON;
    if (entry->size > reader->store->geometry.entry_bytes)
        return RING_EPROTOCOL;
    if (entry->kind == ENTRY_PART)
        return distrusts(reader) ? READ_ON : read_part(reader, place, event);

    spool_read(place->from, place->at + sizeof *entry, reader->body, entry->size);
    if (!spool_holds(place->from, place->at))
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
    if (entry->kind != ENTRY_VIEW || place->offset < reader->live_from)
        return READ_ON;
    *event = (struct ring_event){
        .kind = RING_EVENT_VIEW,
        .view = entry->seq,
        .ranks = (const int *)(void *)reader->body,
        .rank_count = entry->size / sizeof(int32_t),
    };
    return 0;
}

static void move_cursor(struct reader *reader, enum spool_id id, uint64_t offset)
{
    reader->cursor[id] = offset;
    atomic_store_explicit(&reader->slot->read[id], offset, memory_order_release);
}

static int advance_in_spools(struct reader *reader, struct ring_event *event)
{
    enum spool_id id = store_next_spool(reader->store, reader->cursor);
    if (id == SPOOL_COUNT)
        return RING_ETIMEOUT;
    uint64_t offset = reader->cursor[id];
    struct place place = { &reader->store->spools[id], offset, id, offset };
    reader->entry = spool_entry(place.from, offset);
    reader->sifted = false;
    int result =
        spool_holds(place.from, offset) ? read_entry(reader, &place, event) : RING_EOVERRUN;
    if (result >= 0)
        move_cursor(reader, id, offset + entry_span(&reader->entry));
    return result == RING_EOVERRUN && reader->slot->moved[id] > offset ? READ_ON : result;
}

/* Whether a spool has lost something that is not in the overflow either. */
static bool is_cut_off(const struct reader *reader)
{
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        uint64_t tail = reader->store->spools[id].marks->tail;
        if (tail > reader->cursor[id] && tail > reader->slot->moved[id])
            return true;
    }
    return false;
}

static int advance_in_overflow(struct reader *reader, struct ring_event *event)
{
    struct spool overflow = store_overflow(reader->store, reader->slot);
    struct moved_entry moved;
    spool_read(&overflow, reader->overflow_cursor, &moved, sizeof moved);
    struct place place = { &overflow, reader->overflow_cursor + sizeof moved, moved.spool,
                           moved.offset };
    reader->entry = spool_entry(&overflow, place.at);
    reader->sifted = moved.sifted && reader->entry.kind == ENTRY_BATCH;
    if (!spool_holds(&overflow, place.at) || is_cut_off(reader))
        return RING_EOVERRUN;
    if (moved.spool >= SPOOL_COUNT)
        return RING_EPROTOCOL;

    /* It may have been read in its spool while it was being moved, or have been moved twice. */
    int result = READ_ON;
    if (moved.offset >= reader->cursor[place.id]) {
        result = read_entry(reader, &place, event);
        if (result < 0)
            return result;
        move_cursor(reader, place.id, moved.offset + moved.span);
    }
    reader->overflow_cursor = place.at + entry_span(&reader->entry);
    reader->slot->overflow_read = reader->overflow_cursor;
    return result;
}

/* Take the next entry. */
static int advance(struct reader *reader, struct ring_event *event)
{
    /* Before the overflow's end, which the daemon publishes first. */
    uint64_t moved[SPOOL_COUNT] = { reader->slot->moved[0], reader->slot->moved[1] };
    if (reader->overflow_cursor < reader->slot->overflow.visible)
        return advance_in_overflow(reader, event);
    for (unsigned id = 0; id < SPOOL_COUNT; id++) {
        if (moved[id] > reader->cursor[id])
            move_cursor(reader, id, moved[id]);
    }
    return advance_in_spools(reader, event);
}

static int reject_records(struct reader *reader)
{
    if (!distrusts(reader))
        return RING_EPROTOCOL;
    reader->next = reader->end;
    return READ_ON;
}

static int read_record(struct reader *reader, struct ring_event *event)
{
    size_t left = (size_t)(reader->end - reader->next);
    const struct record *record = (const void *)reader->next;
    if (left < sizeof *record || record_span(record) > left || record->channel_size == 0)
        return reject_records(reader);
    const char *channel = (const char *)(record + 1);
    if (channel[record->channel_size - 1] != '\0')
        return reject_records(reader);
    reader->next += record_span(record);
    reader->entry.seq += reader->sifted ? record->skipped : 0;
    uint64_t seq = record_is_users(record) ? reader->entry.seq++ : 0;
    if ((record->channel_mask & reader->filter.mask) == 0 ||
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
