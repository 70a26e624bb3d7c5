/* Bringing a copy to the members that lack one. */
#include "daemon/core/registry/transfer.h"

#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ring/ring.h"

#define IMAGE_MAX (512 * MIB) /* above any table within its limits, however it is escaped */

enum {
    WINDOW_PARTS = 3, /* so that the sender's other messages do not wait long behind them */
};

static void stop_sending(struct member_copy *member)
{
    image_writer_close(&member->writer);
    bytes_clear(&member->unsent);
}

static void stop_receiving(struct transfer *transfer)
{
    table_close(&transfer->arriving);
    bytes_clear(&transfer->image);
    json_decref(transfer->last);
    transfer->last = NULL;
    transfer->read = 0;
}

void transfer_view(struct transfer *transfer, const struct view *view, unsigned self)
{
    for (unsigned i = 0; transfer->view && i < transfer->view->member_count; i++)
        stop_sending(&transfer->members[i]);
    free(transfer->members);
    stop_receiving(transfer);
    transfer->view = view;
    transfer->self = self;
    transfer->members = view ? must(calloc(view->member_count, sizeof *transfer->members)) : NULL;
    transfer->stuck = false;
    transfer->cut = 0;
}

static void send_to(struct transfer *transfer, unsigned position, json_t *message)
{
    transfer->hooks.send(transfer->hooks.context, transfer->view->nodes[position].rank,
                         must(message));
}

static void broadcast(struct transfer *transfer, json_t *message)
{
    transfer->hooks.send(transfer->hooks.context, RING_ALL, must(message));
}

void transfer_want(struct transfer *transfer, struct registry_position position, uint64_t digest)
{
    stop_receiving(transfer);
    broadcast(transfer,
              json_pack("{s:s, s:I, s:I, s:I}", "op", "want", "of_view", (json_int_t)position.view,
                        "revision", (json_int_t)position.revision, "digest", (json_int_t)digest));
}

int transfer_donor(const struct transfer *transfer)
{
    const struct node_record *nodes = transfer->view->nodes;
    int donor = -1;
    for (unsigned i = 0; i < transfer->view->member_count; i++) {
        if (!transfer->members[i].wants && (donor < 0 || nodes[i].since < nodes[donor].since))
            donor = (int)i;
    }
    return donor;
}

static void send_part(struct transfer *transfer, unsigned to, uint64_t confirmed)
{
    struct member_copy *member = &transfer->members[to];
    while (image_writer_is_open(&member->writer) && member->unsent.size < transfer->part_bytes)
        image_write(&member->writer, &member->unsent, transfer->part_bytes);
    size_t size = MIN(member->unsent.size, transfer->part_bytes);
    if (size == 0)
        return;
    send_to(transfer, to,
            json_pack("{s:s, s:I, s:I, s:s%}", "op", "part", "cut", (json_int_t)member->cut,
                      "confirmed", (json_int_t)confirmed, "value", member->unsent.data, size));
    bytes_consume(&member->unsent, size);
    if (member->unsent.size == 0)
        bytes_clear(&member->unsent);
}

static void begin_sending(struct transfer *transfer, unsigned to, uint64_t index,
                          uint64_t confirmed)
{
    const struct table *table = transfer->table;
    struct member_copy *member = &transfer->members[to];
    stop_sending(member);
    member->cut = index;
    if (member->digest == table->digest && member->digest != 0) {
        json_t *same = image_mark(json_array(), table, transfer->view->number);
        json_object_update_new(same,
                               json_pack("{s:s, s:I, s:I}", "op", "same", "cut", (json_int_t)index,
                                         "confirmed", (json_int_t)confirmed));
        send_to(transfer, to, same);
        return;
    }
    image_writer_open(&member->writer, table, transfer->view->number);
    for (unsigned i = 0; i < WINDOW_PARTS; i++)
        send_part(transfer, to, confirmed);
}

/* Every confirmed change is at or before the view's floor, or on a disk of any quorum that
 * followed. Absent nodes are worth waiting for only while there are some. */
static int choose_copy(struct transfer *transfer, bool *whole)
{
    const struct view *view = transfer->view;
    const struct member_copy *members = transfer->members;
    unsigned best = 0;
    for (unsigned i = 0; i < view->member_count; i++) {
        bool tie = !position_before(members[i].position, members[best].position);
        if (position_before(members[best].position, members[i].position) ||
            (tie && view->nodes[i].since < view->nodes[best].since))
            best = i;
    }
    *whole = !position_before(members[best].position, view->floor);
    transfer->stuck = !*whole && view->count > view->member_count;
    return transfer->stuck ? -1 : (int)best;
}

static void hear_want(struct transfer *transfer, unsigned from, const json_t *want, uint64_t index,
                      uint64_t confirmed)
{
    struct member_copy *members = transfer->members;
    members[from].wants = members[from].has_asked = true;
    members[from].position =
        (struct registry_position){ unsigned_at(want, "of_view"), unsigned_at(want, "revision") };
    members[from].digest = unsigned_at(want, "digest");
    members[from].donor = -1;
    int donor = transfer_donor(transfer);
    if (donor < 0) {
        bool whole;
        if ((donor = choose_copy(transfer, &whole)) < 0)
            return;
        members[donor].wants = false;
        for (unsigned i = 0; i < transfer->view->member_count; i++)
            members[i].donor = -1;
        if (donor == (int)transfer->self)
            transfer->hooks.resume(transfer->hooks.context, whole);
    }
    for (unsigned i = 0; i < transfer->view->member_count; i++) {
        if (!members[i].wants || (members[i].donor >= 0 && !members[members[i].donor].wants))
            continue;
        members[i].donor = donor;
        stop_sending(&members[i]);
        if (donor == (int)transfer->self && *transfer->synced)
            begin_sending(transfer, i, index, confirmed);
    }
}

static void hear_part(struct transfer *transfer, unsigned from, const json_t *part)
{
    uint64_t cut = unsigned_at(part, "cut");
    if (*transfer->synced || cut < transfer->cut ||
        (cut == transfer->cut && !transfer->arriving.entries[0]))
        return;
    if (cut > transfer->cut) {
        stop_receiving(transfer);
        table_open(&transfer->arriving);
        transfer->cut = cut;
    }
    transfer->parts++;
    enum image_state state = IMAGE_WHOLE;
    if (strcmp(text_at(part, "op"), "part") == 0) {
        const char *text = text_at(part, "value");
        bytes_append(&transfer->image, text, strlen(text));
        struct bytes rest = { .data = transfer->image.data + transfer->read,
                              .size = transfer->image.size - transfer->read };
        struct registry_position position;
        state = image_read(&transfer->arriving, &rest, &position);
        transfer->read = transfer->image.size - rest.size;
    }
    if (state == IMAGE_WHOLE) {
        json_decref(transfer->last);
        transfer->last = json_deep_copy(part);
    } else if (state == IMAGE_DAMAGED || transfer->image.size > IMAGE_MAX) {
        stop_receiving(transfer); /* the registry will ask again */
    } else {
        send_to(transfer, from, json_pack("{s:s, s:I}", "op", "more", "cut", (json_int_t)cut));
    }
}

void transfer_finish(struct transfer *transfer, uint64_t index)
{
    if (!transfer->last || index < transfer->cut || *transfer->synced)
        return;
    struct table table = transfer->arriving;
    struct bytes image = transfer->image;
    transfer->arriving = (struct table){ 0 };
    transfer->image = (struct bytes){ 0 };
    transfer->hooks.adopt(transfer->hooks.context, &table, image, transfer->last, transfer->cut);
    stop_receiving(transfer);
    broadcast(transfer, json_pack("{s:s}", "op", "have"));
}

void transfer_hear(struct transfer *transfer, unsigned from, const json_t *message, uint64_t index,
                   uint64_t confirmed)
{
    const char *op = text_at(message, "op");
    if (strcmp(op, "want") == 0) {
        hear_want(transfer, from, message, index, confirmed);
    } else if (strcmp(op, "have") == 0) {
        transfer->members[from].wants = false;
        stop_sending(&transfer->members[from]);
    } else if (strcmp(op, "part") == 0 || strcmp(op, "same") == 0) {
        hear_part(transfer, from, message);
    } else if (strcmp(op, "more") == 0 &&
               unsigned_at(message, "cut") == transfer->members[from].cut) {
        send_part(transfer, from, confirmed);
    }
}
