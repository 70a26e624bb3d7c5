/* A virtual ring: the daemon's own core, on simulated machines, networks and clocks.
 *
 * Everything follows from one seed. The promises are checked after every event, and the first one
 * that breaks is kept in `failure`, which stops the run. */
#ifndef SIM_SIM_H
#define SIM_SIM_H

#include <stdio.h>

#include "daemon/core/membership/codec.h"
#include "daemon/core/membership/core.h"
#include "daemon/core/traffic/traffic.h"
#include "lib/store/reader.h"
#include "lib/store/sender.h"

enum {
    SIM_MACHINES_MAX = MEMBERS_MAX,
    SIM_SENDERS = 2,
    SIM_LAGGARDS = 2, /* of every channel, and of SIM_CHANNEL */
    SIM_LINKS_MAX = SIDE_COUNT + 1,
    SIM_HEARTBEAT_MS = 200,
    SIM_FAILURE_MS = 1000,
    SIM_MESSAGE_MAX = 900, /* several parts, at the simulator's sizes */
};

/* Two channels with the same bit. */
#define SIM_CHANNEL "sim"
#define SIM_OTHER_CHANNEL "siO"

struct sim;

struct sim_frame {
    struct sim_frame *next;
    unsigned from;
    enum side side;  /* of its sender */
    uint64_t serial; /* how many went before it on its link, in its view */
    uint64_t engine; /* that it is for */
    uint64_t view;
    enum frame_type type;
    size_t size;
    unsigned char bytes[];
};

/* The frames that have passed one end of a link, in the newest view that any had. */
struct sim_link_count {
    uint64_t view;
    uint64_t frames;
};

/* What a subscriber has seen, for the checker. */
struct witness {
    struct reader reader;
    uint64_t ring;
    uint64_t view;  /* 0 before its first, and after a gap */
    uint32_t index; /* type-A messages seen in that view */
    uint32_t messages;
};

enum pace {
    PACE_SLOW, /* it reads a little whenever senders wait for it */
    PACE_PROMPT,
    PACE_STOPPED,
};

/* A subscriber that reads now and then, and must see just what the prompt one did. */
struct laggard {
    struct reader reader;
    unsigned slot;
    enum pace pace;
    struct bytes expected;
};

struct sim_sender {
    struct sender sender;
    uint32_t oldest; /* ids of its first and last messages without outcomes, or 0 */
    uint32_t newest;
};

/* One end of a link. */
struct sim_link {
    struct link_name name;
    uint64_t peer; /* a node's id */
    uint64_t peer_engine;
    bool broken; /* it has lost a frame that this end sent, and so loses all that follow */
};

struct sim_write {
    struct saved_state state;
    uint64_t serial;
};

/* A running daemon. */
struct process {
    struct core core;
    struct memory memory;
    struct traffic traffic;
    struct encoder encoder;
    uint64_t engine;  /* 0 while it has none that works */
    bool engine_dead; /* and the supervisor is about to learn it */
    struct engine_signs signs;
    struct sim_link links[SIM_LINKS_MAX]; /* that the engine has made */
    struct link_name wanted[SIDE_COUNT];
    struct sim_link making; /* `name.born` is 0 if none */
    struct sim_frame *arrived;
    struct sim_link_count sent[SIDE_COUNT][FRAME_TYPE_COUNT];
    struct sim_link_count received[SIDE_COUNT][FRAME_TYPE_COUNT]; /* by the sender's side */
    uint64_t link_free_us[SIDE_COUNT][FRAME_TYPE_COUNT];
    bool step_due;
    uint64_t tick_us;

    struct sim_write writing; /* `serial` is 0 if there is none */
    struct sim_write queued;
    uint64_t held_until_us; /* by a client, if it is to step out */
    unsigned doom;          /* it dies at this many more sends and saves; 0 for never */
    bool dead;              /* it has, in the middle of the present event */

    struct sim_sender senders[SIM_SENDERS];
    struct sim_replica *replica; /* in the runs that have a registry */
    struct witness prompt;       /* reads after every event */
    struct laggard laggards[SIM_LAGGARDS];
};

struct machine {
    struct sim *sim;
    unsigned index;
    uint64_t id; /* 0 until it first starts */
    int32_t rank;
    uint64_t incarnation;
    struct levels speaks; /* from its next start */
    struct saved_state disk;
    struct bytes file; /* of its registry */
    unsigned contact;
    bool departed;
    bool powered; /* if not, nobody is told that its daemon is gone */
    uint64_t paused_until_us;
    uint64_t save_us;        /* how long its disk takes, at the most */
    bool disk_broken;        /* no write succeeds */
    uint64_t event_us;       /* how long its CPU takes over a control message, at the most */
    uint64_t engine_life_us; /* after which each new engine dies, at the most; 0 for never */
    uint64_t mute_engine;    /* the id of one that lives, but never says that the ring has formed */
    struct process *process;

    uint64_t control_messages; /* that it has sent and heard, other than heartbeats */
    uint64_t control_bytes;    /* of those, if the simulator `encodes` */
};

struct sim_message {
    uint32_t next; /* of the same sender */
    uint32_t size;
    int32_t origin;
    int32_t to;
    int32_t target; /* where it was delivered: a rank, or RING_ALL */
    enum outcome outcome;
    unsigned deliveries; /* type A: places in the order. Type B: arrivals */
};

/* A decided view, with the type-A messages that were delivered in it. */
struct sim_view {
    struct view *view;
    uint32_t *order;
    uint32_t count;
    bool closed; /* a member has gone on to the next, so `count` is final */
};

enum sim_event_kind {
    EVENT_TICK,
    EVENT_GREET,
    EVENT_MESSAGE,
    EVENT_DISCONNECT,
    EVENT_SAVED,
    EVENT_WRITTEN,
    EVENT_FRAME,
    EVENT_STEP,
    EVENT_ENGINE_DIED,
    EVENT_ENGINE_DOOMED,
    EVENT_ENGINE_READY,
    EVENT_LINK_REQUEST,
    EVENT_LINK_OFFER,
    EVENT_LINK_CONNECT,  /* MPI_Comm_connect reaches the acceptor */
    EVENT_LINK_ACCEPTED, /* and its answer comes back */
    EVENT_LINK_TIMEOUT,  /* of MPI_Comm_accept */
};

struct sim_event {
    uint64_t time_us;
    uint64_t order;
    enum sim_event_kind kind;
    unsigned machine;
    uint64_t incarnation;  /* that it is for; 0 for whichever runs */
    uint64_t peer;         /* a node's id */
    uint64_t number;       /* a view, an engine, or a truth, by kind */
    struct link_name link; /* as its receiver names it */
    struct message *message;
    char *text; /* of the message, if the simulator `encodes` */
    struct sim_frame *frame;
};

enum cut {
    CUT_CONTROL = 1,
    CUT_MPI = 2,
    CUT_ALL = CUT_CONTROL | CUT_MPI,
};

struct sim {
    uint64_t random;
    uint64_t now_us;
    FILE *trace; /* or NULL */
    char failure[256];

    unsigned machine_count;
    struct machine *machines;
    uint8_t *cuts; /* [from * machine_count + to] */
    unsigned delay_us;
    unsigned loss_percent; /* of control messages */
    /* If set, it calls `move` for each step of an engine, or kills the engine on the way. */
    bool (*guard)(struct machine *machine, bool (*move)(struct machine *machine));
    bool (*drops)(unsigned from, unsigned to, const struct message *message);

    struct sim_event *events; /* a heap */
    size_t event_count;
    size_t event_capacity;
    uint64_t next_order;

    struct sim_message *messages; /* by id, from 1 */
    uint32_t message_count;
    struct sim_view *views;
    size_t view_count;
    struct sim_registry *registry; /* or NULL */
    bool encodes;                  /* control messages pass through the codec, which is slow */
    bool mended;
    bool forced; /* a second ring has been asked for */

    uint64_t frames;
    uint64_t gaps;
    uint64_t held_steps; /* of engines, while their node held a channel */
    uint64_t outcomes[OUTCOME_UNKNOWN + 1];
};

/* world.c: time, chance and the networks. */
struct sim *sim_create(uint64_t seed, unsigned machine_count, FILE *trace);
uint64_t sim_random(struct sim *sim, uint64_t below);
uint64_t sim_delay_us(struct sim *sim);
void sim_schedule(struct sim *sim, uint64_t delay_us, struct sim_event event);
void sim_push(struct sim *sim, struct sim_event event); /* at its own time, and in its own order */
struct sim_event sim_pop(struct sim *sim);
void sim_cut(struct sim *sim, unsigned from, unsigned to, enum cut cut);
bool sim_is_cut(const struct sim *sim, unsigned from, unsigned to, enum cut cut);
void sim_heal(struct sim *sim);
struct machine *sim_machine_of(struct sim *sim, uint64_t id);
void sim_say(const struct machine *machine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void sim_fail(struct sim *sim, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* run.c */
void sim_destroy(struct sim *sim);
void sim_run_us(struct sim *sim, uint64_t duration_us);
/* Run until all running machines are in one working ring with nothing under way, or fail. */
void check_settles(struct sim *sim);
/* Run until some node has a new broadcast confirmed, or fail after `bound_ms`. */
void check_flows(struct sim *sim, uint64_t bound_ms);

static inline void sim_run_ms(struct sim *sim, uint64_t duration_ms)
{
    sim_run_us(sim, duration_ms * 1000);
}

/* machine.c: a supervisor. Machine 0 founds the ring. */
void machine_start(struct machine *machine, unsigned contact);
void machine_kill(struct machine *machine, bool power_stays_on);
/* Hold back all its events for at least this long. */
void machine_pause(struct machine *machine, uint64_t duration_us);
void machine_depart(struct machine *machine, enum wish wish);
void machine_handle(struct machine *machine, const struct sim_event *event);
void machine_after_event(struct machine *machine);

/* control.c: the messages of the membership protocol. */
void control_send(void *context, uint64_t id, const char *address, const struct message *message);
void control_hear(struct machine *machine, const struct sim_event *event);

/* costs.c: print what rings of several sizes spend. Returns false if one fails. */
bool costs_print(void);

/* process.c */
bool process_survives(struct process *process);
bool machine_working(const struct machine *machine);
void machine_schedule(struct machine *machine, uint64_t delay_us, struct sim_event event);
/* Whether a control message gets through. A doomed sender may die of it instead. */
bool machine_sends(struct machine *machine, unsigned to);
void engine_wake(struct machine *machine);
void engine_tell(struct machine *machine, struct engine_report report);

static inline struct membership *membership_of(const struct machine *machine)
{
    return &machine->process->core.membership;
}

/* disk.c: saves, which take time. */
void disk_copy(struct saved_state *to, const struct saved_state *from);
void disk_save(void *context, const struct saved_state *saved, uint64_t serial);
void disk_handle(struct machine *machine);
/* The daemon ends: in order it waits for its writes, and otherwise the latest may or may not be
 * whole. */
void disk_end(struct machine *machine, bool in_order);

/* links.c: making links, and whether they carry anything. */
struct link_host links_host(struct machine *machine);
void links_handle(struct machine *machine, const struct sim_event *event);
/* The link that the engine uses on a side, or NULL if it has not made it. */
struct sim_link *links_find(struct process *process, enum side side);
/* Whether the other end's heartbeats arrive. */
bool links_beat(struct machine *machine, enum side side);

/* engine.c: an engine. */
struct engine_host engine_host(struct machine *machine);
/* Start one, and return its id. */
uint64_t engine_boot(struct machine *machine);
void engine_end(struct machine *machine, enum engine_death death);
void engine_kill(struct machine *machine);
void engine_hang(struct machine *machine);
void engine_handle(struct machine *machine, const struct sim_event *event);
void engine_discard(struct process *process);

/* clients.c: senders and subscribers. */
/* Make the shared memory and its clients, and release them. */
void clients_open(struct machine *machine);
unsigned clients_attach(struct memory *memory);
void clients_close(struct machine *machine);
void clients_observe(struct machine *machine);
void clients_catch_up(struct machine *machine, unsigned most_events);
void clients_before_view(struct machine *machine);
bool clients_have_read_all(const struct process *process);
/* Returns the message's id, or 0 if the node takes none now. The second chooses the channel. */
uint32_t clients_post_on(struct machine *machine, unsigned sender, const char *channel, int to,
                         uint32_t size);
uint32_t clients_post(struct machine *machine, unsigned sender, int to, uint32_t size);

/* replica.c: the registry. All but the first two do nothing in a run without one. */
void replica_open(struct machine *machine, unsigned slot);
void replica_written(struct machine *machine);
void replica_close(struct machine *machine);
void replica_hear(struct machine *machine);
void replica_after_event(struct machine *machine);
void replica_use(struct machine *machine);
void replica_damage(struct machine *machine);
bool replica_holds_back(const struct machine *machine);
void replica_step_out(const struct machine *machine);
bool replica_is_at_rest(const struct machine *machine);
void sim_add_registry(struct sim *sim);
void sim_note_eviction(struct sim *sim);
void sim_drop_registry(struct sim *sim);

/* checker.c: the promises. */
void check_view(struct machine *machine, const struct view *view);
void check_vote(struct machine *machine, uint64_t to, const struct message *message);
void check_event(struct machine *machine, const struct ring_event *event);
void check_outcome(struct machine *machine, uint32_t id, enum outcome outcome);
void message_fill(uint32_t id, unsigned char *bytes, size_t size);

/* scenario.c */
struct sim *scenario_ring(uint64_t seed, unsigned machine_count, unsigned members, FILE *trace);
/* The same, but all start at once, and no subscriber is slow. */
struct sim *scenario_crowd(uint64_t seed, unsigned machine_count, unsigned members);
/* One random run, from an empty world to a settled one. */
struct sim *scenario_random(uint64_t seed, unsigned machine_count, FILE *trace);
unsigned scenario_size(uint64_t seed);

#endif
