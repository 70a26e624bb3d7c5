/* A client that sends and subscribes for one life of a daemon, and prints all that happens.
 *
 *     witness SOCKET ID SEED PAUSE_MS LARGEST_BYTES
 *
 * It sends bursts of both types, with pauses between. SIGUSR1 ends the sending, and the daemon's
 * end ends the program. history.py reads the lines, each of which begins with the time. */
#include <pthread.h>
#include <ring.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    BURST_MAX = 8,
    SMALL_BYTES = 512,
    LARGE_ONE_IN = 16,
    TARGETS_MAX = 256,
};

#define CHANNEL "chaos"

/* The start of a message, from which the rest can be computed. */
struct label {
    uint32_t witness;
    uint32_t number;
};

struct witness {
    struct ring_client *subscriber;
    struct ring_client *sender;
    uint32_t id;
    unsigned seed;
    unsigned pause_ms;
    size_t largest_bytes;
    unsigned char *buffer;
    uint32_t posted;

    /* Written by the subscribing thread. A torn list only means another choice of targets. */
    atomic_int targets[TARGETS_MAX];
    atomic_uint target_count;
};

static atomic_bool hushed;

static void hush(int signal_number)
{
    (void)signal_number;
    hushed = true;
}

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    struct timespec now;
    va_list arguments;
    va_start(arguments, format);
    flockfile(stdout);
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%jd.%06ld ", (intmax_t)now.tv_sec, now.tv_nsec / 1000);
    vprintf(format, arguments);
    putchar('\n');
    funlockfile(stdout);
    va_end(arguments);
}

static unsigned char byte_at(struct label label, size_t offset)
{
    uint32_t mixed = label.witness * 40503U + label.number * 7919U + (uint32_t)offset;
    return (unsigned char)(mixed * 2654435761U >> 24);
}

static unsigned pick(struct witness *witness, size_t count)
{
    return (unsigned)((size_t)rand_r(&witness->seed) % count);
}

static const char *outcome_name(int code)
{
    if (code == 0)
        return "confirmed";
    return code == RING_EREFUSED ? "refused" : "unknown";
}

static int pick_target(struct witness *witness)
{
    unsigned count = witness->target_count;
    unsigned kind = pick(witness, 10);
    if (kind < 5 || count == 0)
        return RING_ALL;
    if (kind == 5)
        return pick(witness, 2) ? RING_LEFT : RING_RIGHT;
    return witness->targets[pick(witness, count)];
}

static int post(struct witness *witness, int to)
{
    struct label label = { witness->id, witness->posted++ };
    size_t most = pick(witness, LARGE_ONE_IN) == 0 ? witness->largest_bytes : SMALL_BYTES;
    size_t size = sizeof label + pick(witness, most - sizeof label);
    memcpy(witness->buffer, &label, sizeof label);
    for (size_t i = sizeof label; i < size; i++)
        witness->buffer[i] = byte_at(label, i);
    say("post %u %d %zu", label.number, to, size);
    return ring_post(witness->sender, to, CHANNEL, witness->buffer, size, RING_FOREVER);
}

/* A tally gives the first failure's place, but of the later messages only counts. */
static void say_outcomes(uint32_t first, uint32_t count, int first_failure, struct ring_tally tally)
{
    uint64_t whole = tally.first_failed != 0 ? tally.first_failed - 1 : count;
    uint64_t rest = count - whole - 1;
    const char *later = "unknown";
    if (tally.confirmed - whole == rest)
        later = "confirmed";
    else if (tally.refused - (first_failure == RING_EREFUSED) == rest)
        later = "refused";
    for (uint32_t i = 0; i < count; i++)
        say("outcome %u %s", first + i,
            i <= whole ? outcome_name(i < whole ? 0 : first_failure) : later);
}

/* Returns false once the daemon has gone. */
static bool send_burst(struct witness *witness)
{
    uint32_t first = witness->posted;
    uint32_t queued = 0;
    int result = 0;
    int to = pick_target(witness);
    for (uint32_t count = 1 + pick(witness, BURST_MAX); result == 0 && queued < count;) {
        to = pick(witness, 2) ? to : pick_target(witness);
        result = post(witness, to);
        queued += result == 0;
    }
    struct ring_tally tally;
    int first_failure = ring_flush(witness->sender, RING_FOREVER, &tally);
    say_outcomes(first, queued, first_failure, tally);
    if (result != 0)
        say("outcome %u refused", first + queued); /* it was never queued */
    return result == 0 || result == RING_EREFUSED;
}

static void *send_all(void *context)
{
    struct witness *witness = context;
    while (!hushed && send_burst(witness))
        usleep(pick(witness, 2000 * witness->pause_ms + 1000));
    say("hushed");
    return NULL;
}

static void hear_view(struct witness *witness, const struct ring_event *event)
{
    char ranks[TARGETS_MAX * sizeof " 2147483647"] = "";
    size_t length = 0;
    unsigned count = 0;
    for (; count < event->rank_count && count < TARGETS_MAX; count++) {
        witness->targets[count] = event->ranks[count];
        length +=
            (size_t)snprintf(ranks + length, sizeof ranks - length, " %d", event->ranks[count]);
    }
    witness->target_count = count;
    say("view %ju%s", (uintmax_t)event->view, ranks);
}

static void hear_message(const struct ring_event *event)
{
    const unsigned char *bytes = event->data;
    struct label label = { 0 };
    bool intact = event->size >= sizeof label;
    if (intact)
        memcpy(&label, bytes, sizeof label);
    for (size_t i = sizeof label; intact && i < event->size; i++)
        intact = bytes[i] == byte_at(label, i);
    say("%c %u %u %d %ju %zu %s", event->type, label.witness, label.number, event->from,
        (uintmax_t)event->seq, event->size, intact ? "intact" : "damaged");
}

/* Returns why there are no more events. */
static int listen_to_all(struct witness *witness)
{
    const struct ring_event *event;
    int result;
    while ((result = ring_receive(witness->subscriber, RING_FOREVER, &event)) == 0) {
        if (event->kind == RING_EVENT_VIEW)
            hear_view(witness, event);
        else if (event->kind == RING_EVENT_GAP)
            say("gap");
        else
            hear_message(event);
    }
    return result;
}

/* The subscription comes first, so that a witness sees every message of its own. */
static int attend(struct witness *witness, const char *socket_path)
{
    int result;
    while ((result = ring_connect(socket_path, &witness->subscriber)) == RING_ENODAEMON && !hushed)
        usleep(5000);
    if (result == 0)
        result = ring_connect(socket_path, &witness->sender);
    if (result == 0)
        result = ring_subscribe(witness->subscriber, CHANNEL, 0);
    if (result != 0)
        return result;
    say("subscribed");

    pthread_t thread;
    if (pthread_create(&thread, NULL, send_all, witness) != 0)
        return RING_ENOMEM;
    result = listen_to_all(witness);
    hushed = true;
    pthread_join(thread, NULL);
    return result;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        fputs("usage: witness SOCKET ID SEED PAUSE_MS LARGEST_BYTES\n", stderr);
        return 2;
    }
    sigset_t hushing;
    sigemptyset(&hushing);
    sigaddset(&hushing, SIGUSR1);
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = hush, .sa_flags = SA_RESTART }, NULL);
    sigprocmask(SIG_UNBLOCK, &hushing, NULL); /* blocked by the parent, so that none is too early */
    setvbuf(stdout, NULL, _IOLBF, 0);

    static struct witness witness;
    witness.id = (uint32_t)strtoul(argv[2], NULL, 10);
    witness.seed = (unsigned)strtoul(argv[3], NULL, 10);
    witness.pause_ms = (unsigned)strtoul(argv[4], NULL, 10);
    witness.largest_bytes = strtoul(argv[5], NULL, 10);
    witness.buffer = malloc(witness.largest_bytes + SMALL_BYTES);

    int result = witness.buffer ? attend(&witness, argv[1]) : RING_ENOMEM;
    say("end %s", result == RING_ECLOSED || result == RING_ENODAEMON ? "" : ring_strerror(result));
    ring_close(witness.sender);
    ring_close(witness.subscriber);
    free(witness.buffer);
    return 0;
}
