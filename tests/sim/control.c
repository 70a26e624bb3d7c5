/* The messages of the membership protocol, on their way between two supervisors. */
#include "lib/base/alloc.h"
#include "sim.h"

/* A release of level 2 gives no digest, and reads no difference. */
static bool knows_differences(const struct machine *machine)
{
    return membership_of(machine)->self.speaks.newest > PROTOCOL_UNRECORDED;
}

static void count(struct machine *machine, const struct message *message, const char *text)
{
    if (message->type == MESSAGE_HEARTBEAT)
        return;
    machine->control_messages++;
    machine->control_bytes += text ? strlen(text) : 0;
}

void control_send(void *context, uint64_t id, const char *address, const struct message *message)
{
    (void)address;
    struct machine *machine = context;
    struct sim *sim = machine->sim;
    unsigned to = sim_machine_of(sim, id)->index;
    if (!machine_sends(machine, to) || (sim->drops && sim->drops(machine->index, to, message)))
        return;
    check_vote(machine, id, message);
    struct message *copy = must(malloc(sizeof *copy));
    *copy = *message;
    if (!knows_differences(machine)) {
        copy->digest = 0;
        copy->base = NULL;
    }
    char *text = NULL;
    if (sim->encodes && message->type != MESSAGE_HEARTBEAT) {
        const struct bytes *encoded = codec_write_message(&machine->process->encoder, copy);
        text = must(strndup(encoded->data, encoded->size));
    }
    count(machine, message, text);
    copy->view = copy->base = NULL;
    view_assign(&copy->view, message->view);
    sim_schedule(sim, sim_delay_us(sim),
                 (struct sim_event){ .kind = EVENT_MESSAGE,
                                     .machine = to,
                                     .peer = machine->id,
                                     .number = id,
                                     .message = copy,
                                     .text = text });
}

/* Returns whether the message is of use. Its view must come out as it was sent, and is then
 * replaced by that one, so that one decision stays one object. */
static bool decode(struct machine *machine, const struct sim_event *event, struct message *message)
{
    json_t *json = must(json_loads(event->text, 0, NULL));
    bool is_difference = json_object_get(json, "difference");
    bool usable = (knows_differences(machine) || !is_difference) &&
                  codec_read_message(json, membership_of(machine)->saved.view, message);
    json_decref(json);
    if (!usable && !is_difference)
        sim_fail(machine->sim, "m%u cannot read a message", machine->index);
    if (!usable || !message->view)
        return usable;
    if (codec_digest(message->view) != codec_digest(event->message->view))
        sim_fail(machine->sim, "m%u reads another view than was sent", machine->index);
    view_release(message->view);
    message->view = event->message->view;
    return true;
}

void control_hear(struct machine *machine, const struct sim_event *event)
{
    struct sim *sim = machine->sim;
    struct message message = *event->message;
    count(machine, &message, event->text);
    if (event->text && !decode(machine, event, &message))
        return;
    if (message.type > MESSAGE_PROBE)
        sim_say(machine, "hears type %d from m%u: view %ju, ballot %ju", (int)message.type,
                sim_machine_of(sim, event->peer)->index, (uintmax_t)message.number,
                (uintmax_t)message.ballot);
    membership_receive(membership_of(machine), sim->now_us / 1000, event->peer, &message);
}
