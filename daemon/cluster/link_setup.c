/* Carrying out the making of a link. */
#include "daemon/cluster/link_setup.h"

#include <sodium.h>

#include "daemon/cluster/messages.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

/* Of the two places, one at most has a link that is still up. */
static void remember_port(struct link_setup *setup, struct link_name link, const char *port)
{
    bool first_in_use = false;
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        const struct link_plan *plan = &setup->links->plans[side];
        first_in_use |= plan->up && link_name_equal(plan->name, setup->ports[0].link);
    }
    setup->ports[first_in_use].link = link;
    text_copy(setup->ports[first_in_use].name, PORT_NAME_SIZE, port);
}

const char *link_setup_port(const struct link_setup *setup, struct link_name link)
{
    return setup->ports[!link_name_equal(setup->ports[0].link, link)].name;
}

static void begin(struct link_setup *setup, enum engine_command_type type,
                  const struct link_plan *plan, const char *port, uint64_t pass)
{
    remember_port(setup, plan->name, port);
    setup->command.type = type;
    setup->command.link = plan->name;
    setup->engine->inheritance.shared->pass = pass;
    engine_command(setup->engine, &setup->command);
}

void link_setup_end(struct link_setup *setup)
{
    setup->engine->inheritance.shared->pass = 0;
    sodium_memzero(setup->command.keys, sizeof setup->command.keys);
}

static void send_request(void *context, const struct link_plan *plan)
{
    struct link_setup *setup = context;
    peers_send(setup->peers, plan->peer.id, plan->peer.address,
               json_pack("{s:s, s:i, s:I}", "type", MESSAGE_LINK_REQUEST, "rank",
                         setup->links->membership->self.rank, "born", plan->name.born));
}

static void accept_link(void *context, const struct link_plan *plan)
{
    struct link_setup *setup = context;
    randombytes_buf(setup->command.keys, sizeof setup->command.keys);
    begin(setup, COMMAND_ACCEPT, plan, engine_port(setup->engine), random_id());
}

static void send_offer(void *context, const struct link_plan *plan)
{
    struct link_setup *setup = context;
    const struct engine_command *command = &setup->command;
    char keys[2 * sizeof command->keys + 1];
    sodium_bin2hex(keys, sizeof keys, (const unsigned char *)command->keys, sizeof command->keys);
    peers_send(setup->peers, plan->peer.id, plan->peer.address,
               json_pack("{s:s, s:I, s:s, s:s, s:I}", "type", MESSAGE_LINK_OFFER, "born",
                         plan->name.born, "port", engine_port(setup->engine), "keys", keys, "pass",
                         (json_int_t)setup->engine->inheritance.shared->pass));
    sodium_memzero(keys, sizeof keys);
}

struct link_host link_setup_host(struct link_setup *setup)
{
    return (struct link_host){ setup, send_request, accept_link, send_offer };
}

void link_setup_hear_request(struct link_setup *setup, uint64_t from, json_t *message)
{
    struct link_name name = { (int32_t)unsigned_at(message, "rank"), unsigned_at(message, "born") };
    links_hear_request(setup->links, from, name);
}

void link_setup_hear_offer(struct link_setup *setup, uint64_t from, json_t *message)
{
    const char *port = text_at(message, "port");
    const char *hex = text_at(message, "keys");
    unsigned char keys[sizeof setup->command.keys];
    bool sound = strlen(port) < PORT_NAME_SIZE && !strpbrk(port, " \n") &&
                 strlen(hex) == 2 * sizeof keys &&
                 sodium_hex2bin(keys, sizeof keys, hex, strlen(hex), NULL, NULL, NULL) == 0;
    const struct link_plan *plan =
        sound ? links_hear_offer(setup->links, from, unsigned_at(message, "born")) : NULL;
    if (plan) {
        memcpy(setup->command.keys, keys, sizeof keys);
        engine_learn_port(setup->engine, plan->peer.engine, port, setup->command.service);
        begin(setup, COMMAND_CONNECT, plan, port, unsigned_at(message, "pass"));
    }
    sodium_memzero(keys, sizeof keys);
}
