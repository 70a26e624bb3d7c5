/* Time, chance and the networks. */
#include <stdarg.h>

#include "lib/base/alloc.h"
#include "sim.h"

struct sim *sim_create(uint64_t seed, unsigned machine_count, FILE *trace)
{
    struct sim *sim = must(calloc(1, sizeof *sim));
    sim->random = seed;
    sim->now_us = 1000000;
    sim->trace = trace;
    sim->delay_us = 200;
    sim->machine_count = machine_count;
    sim->machines = must(calloc(machine_count, sizeof *sim->machines));
    sim->cuts = must(calloc(machine_count, machine_count));
    for (unsigned i = 0; i < machine_count; i++)
        sim->machines[i] = (struct machine){ .sim = sim,
                                             .index = i,
                                             .rank = -1,
                                             .save_us = 200,
                                             .speaks = { PROTOCOL_OLDEST, PROTOCOL_NEWEST } };
    return sim;
}

/* SplitMix64. */
uint64_t sim_random(struct sim *sim, uint64_t below)
{
    uint64_t mixed = sim->random += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return (mixed ^ mixed >> 31) % below;
}

/* Mostly near the usual delay, and now and then far longer. */
uint64_t sim_delay_us(struct sim *sim)
{
    return 1 + sim_random(sim, sim_random(sim, 50) == 0 ? 10 * sim->delay_us : sim->delay_us);
}

static bool earlier(const struct sim_event *a, const struct sim_event *b)
{
    return a->time_us != b->time_us ? a->time_us < b->time_us : a->order < b->order;
}

void sim_push(struct sim *sim, struct sim_event event)
{
    if (sim->event_count == sim->event_capacity) {
        sim->event_capacity = 2 * sim->event_capacity + 64;
        sim->events = must(realloc(sim->events, sim->event_capacity * sizeof event));
    }
    size_t at = sim->event_count++;
    for (; at > 0 && earlier(&event, &sim->events[(at - 1) / 2]); at = (at - 1) / 2)
        sim->events[at] = sim->events[(at - 1) / 2];
    sim->events[at] = event;
}

struct sim_event sim_pop(struct sim *sim)
{
    struct sim_event first = sim->events[0];
    struct sim_event last = sim->events[--sim->event_count];
    size_t at = 0;
    for (size_t child = 1; child < sim->event_count; at = child, child = 2 * at + 1) {
        child +=
            child + 1 < sim->event_count && earlier(&sim->events[child + 1], &sim->events[child]);
        if (!earlier(&sim->events[child], &last))
            break;
        sim->events[at] = sim->events[child];
    }
    sim->events[at] = last;
    return first;
}

void sim_schedule(struct sim *sim, uint64_t delay_us, struct sim_event event)
{
    event.time_us = sim->now_us + delay_us;
    event.order = sim->next_order++;
    sim_push(sim, event);
}

void sim_cut(struct sim *sim, unsigned from, unsigned to, enum cut cut)
{
    sim->cuts[from * sim->machine_count + to] |= cut;
}

bool sim_is_cut(const struct sim *sim, unsigned from, unsigned to, enum cut cut)
{
    return sim->cuts[from * sim->machine_count + to] & cut;
}

void sim_heal(struct sim *sim)
{
    memset(sim->cuts, 0, (size_t)sim->machine_count * sim->machine_count);
    sim->loss_percent = 0;
    sim->drops = NULL;
}

/* The low bits of an id are its machine's index. */
struct machine *sim_machine_of(struct sim *sim, uint64_t id)
{
    return &sim->machines[id % SIM_MACHINES_MAX];
}

void sim_say(const struct machine *machine, const char *format, ...)
{
    FILE *trace = machine->sim->trace;
    if (!trace)
        return;
    fprintf(trace, "%10.6f m%u: ", (double)machine->sim->now_us / 1e6, machine->index);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(trace, format, arguments);
    va_end(arguments);
    fputc('\n', trace);
}

void sim_fail(struct sim *sim, const char *format, ...)
{
    if (sim->failure[0] != '\0')
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sim->failure, sizeof sim->failure, format, arguments);
    va_end(arguments);
}
