/* Visits to other nodes. The doctor opens a control connection, which tries the peer's control port
 * and the key. Then it asks for two port checks (cluster/port_check.h), in which the peer dials
 * this machine's control port and its MPI port, and then it dials the peer's MPI port. Last it
 * tries large packets. */
#include <errno.h>
#include <unistd.h>

#include "daemon/cluster/messages.h"
#include "daemon/cluster/peers.h"
#include "daemon/doctor/doctor.h"
#include "daemon/net/path_check.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/ring/warnings.h"

enum {
    VISITS_AT_ONCE = 64,
    STEP_TIMEOUT_MS = 2000, /* and for a port check, the time that the peer gives it as well */
    TICK_US = 50000,
};

enum step {
    STEP_THEIR_CONTROL,
    STEP_OUR_CONTROL,
    STEP_OUR_MPI,
    STEP_THEIR_MPI,
    STEP_LARGE_PACKETS,
    STEP_DONE,
};

struct visit {
    struct doctor *doctor;
    json_t *findings; /* its own, so that they come out in the order of the peers */
    const char *name;
    bool absent;
    struct address address;
    char their_mpi[ADDRESS_TEXT_SIZE];
    bool they_move; /* to another address, once this node asks to join */

    enum step step;
    uint64_t deadline_ms;
    struct connection *connection;
    sd_event_source *dial;
    struct path_check path;
};

static void enter(struct visit *visit, enum step step)
{
    bool checking = step == STEP_OUR_CONTROL || step == STEP_OUR_MPI;
    visit->dial = sd_event_source_disable_unref(visit->dial);
    visit->step = step;
    visit->deadline_ms = clock_now_ms() + STEP_TIMEOUT_MS +
                         (checking ? 2 * visit->doctor->config.failure_timeout_ms : 0);
}

/* Returns whether it reported that this node is not on the interface that leads to the peer. */
static bool blame_interface(struct visit *visit, enum level level)
{
    const struct advertised *own = &visit->doctor->address;
    struct address towards;
    char interface[IF_NAMESIZE];
    if (own->text[0] == '\0' || !address_towards(&towards, &visit->address) ||
        !address_interface(&towards, interface) || address_is_loopback(&towards) ||
        strcmp(interface, own->interface) == 0)
        return false;
    findings_add(visit->findings, level, "interface",
                 "this node is at %s, on %s, but the way to %s is through %s", own->text,
                 own->interface, visit->name, interface);
    findings_advise(visit->findings,
                    "start ringd with --interface %s (or set interface in ringd.conf), and without "
                    "an address to listen on",
                    interface);
    return true;
}

/* Returns whether it reported that the two have IP families that neither would change. */
static bool blame_family(struct visit *visit)
{
    const struct advertised *own = &visit->doctor->address;
    struct address theirs, other;
    struct error error;
    if (address_parse(&theirs, visit->their_mpi, false, &error) != 0 ||
        theirs.any.sa_family == own->address.any.sa_family || visit->they_move)
        return false;
    if (visit->doctor->control_port && own->family == AF_UNSPEC &&
        address_of_interface(&other, own->interface, theirs.any.sa_family))
        return false;
    const char *family = address_family_name(theirs.any.sa_family);
    findings_add(visit->findings, LEVEL_PROBLEM, "interface",
                 "%s uses %s, and MPI cannot link it to this node's address, %s", visit->name,
                 family, own->text);
    findings_advise(visit->findings, "give --listen an %s address of this machine", family);
    return true;
}

static void blame_their_control(struct visit *visit, const char *cause, bool refused)
{
    char address[ADDRESS_TEXT_SIZE];
    address_format(&visit->address, address, sizeof address);
    findings_add(visit->findings, visit->absent ? LEVEL_WARNING : LEVEL_PROBLEM, "control_port",
                 "the control port of %s, %s, cannot be reached: %s", visit->name, address, cause);
    findings_advise(visit->findings,
                    refused ? "start ringd there; if it runs, see to its --listen, and to any "
                              "firewall that rejects TCP port %u"
                            : "see that the machine is up, and allow TCP port %u in its firewall",
                    address_port(&visit->address));
}

static void advise_on_mpi_ports(struct visit *visit, const char *where)
{
    findings_advise(visit->findings,
                    "set mpi_port_low and mpi_port_high in ringd.conf %s, restart that ringd, and "
                    "allow those TCP ports in its firewall",
                    where);
}

static void conclude(struct visit *visit)
{
    if (json_array_size(visit->findings) == 0)
        findings_add(visit->findings, LEVEL_OK, "peer",
                     "%s has the same key; control and MPI ports are open both ways", visit->name);
    enter(visit, STEP_DONE);
}

static void on_path_checked(void *context)
{
    struct visit *visit = context;
    if (visit->path.verdict == PATH_DROPS_LARGE) {
        struct error words;
        path_describe(&words, "this machine", visit->name);
        findings_add_error(visit->findings, LEVEL_PROBLEM, warning_name(WARNING_LARGE_PACKETS),
                           words.text, "lower the MTU");
    }
    conclude(visit);
}

static void check_path(struct visit *visit)
{
    enter(visit, STEP_LARGE_PACKETS);
    visit->path = (struct path_check){ .endpoint = &visit->doctor->endpoint,
                                       .address = visit->address,
                                       .done = on_path_checked,
                                       .context = visit };
    path_check_begin(&visit->path);
}

/* A plain connection has ended with an errno value, or with 0. */
static void dialled(struct visit *visit, int error)
{
    if (visit->step == STEP_THEIR_CONTROL && error != 0) {
        blame_their_control(visit, strerror(error), error == ECONNREFUSED);
    } else if (visit->step == STEP_THEIR_CONTROL) {
        findings_add(visit->findings, LEVEL_OK, "control_port", "the control port of %s is open",
                     visit->name);
        blame_interface(visit, LEVEL_WARNING);
    } else if (error != 0) {
        findings_add(visit->findings, LEVEL_PROBLEM, "mpi_port",
                     "the MPI port of %s, %s, cannot be reached: %s", visit->name, visit->their_mpi,
                     strerror(error));
        advise_on_mpi_ports(visit, "there");
    }
    if (visit->step == STEP_THEIR_MPI)
        check_path(visit);
    else
        conclude(visit);
}

static int on_dialled(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)ready;
    int error = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error });
    dialled(context, error);
    return 0;
}

static void dial(struct visit *visit, enum step step, const struct address *address)
{
    enter(visit, step);
    int fd = address_dial(address, NULL);
    if (fd < 0) {
        dialled(visit, errno);
        return;
    }
    sd_event_add_io(visit->doctor->endpoint.loop, &visit->dial, fd, EPOLLOUT, on_dialled, visit);
    sd_event_source_set_io_fd_own(must(visit->dial), true);
}

static void ask_for_check(struct visit *visit, enum step step, const char *address)
{
    enter(visit, step);
    connection_send_json(visit->connection,
                         json_pack("{s:s, s:s}", "type", MESSAGE_PORT_CHECK, "mpi", address));
}

static void give_up(struct visit *visit, const char *cause)
{
    findings_add(visit->findings, LEVEL_SKIPPED, "peer",
                 "%s has the same key, but the other ports were not tried: %s", visit->name, cause);
    enter(visit, STEP_DONE);
}

static void on_opened(struct connection *connection)
{
    struct visit *visit = connection->owner;
    if (visit->step != STEP_THEIR_CONTROL)
        return;
    if (visit->doctor->mpi_address[0] == '\0')
        give_up(visit, "this node does not listen on them");
    else
        ask_for_check(visit, STEP_OUR_CONTROL, visit->doctor->address.text);
}

static void hear_about_our_control(struct visit *visit, bool failed)
{
    const struct advertised *own = &visit->doctor->address;
    /* A peer elsewhere that dials loopback reaches itself, and may well succeed. */
    bool unreachable =
        failed || (address_is_loopback(&own->address) && !address_is_loopback(&visit->address));
    if (unreachable && blame_interface(visit, LEVEL_PROBLEM)) {
        conclude(visit);
        return;
    }
    if (failed) {
        findings_add(visit->findings, LEVEL_PROBLEM, "control_port",
                     "%s cannot reach this machine's control port, %s", visit->name, own->text);
        findings_advise(visit->findings, "allow TCP port %u in this machine's firewall",
                        address_port(&own->address));
    }
    ask_for_check(visit, STEP_OUR_MPI, visit->doctor->mpi_address);
}

static void hear_about_our_mpi(struct visit *visit, bool failed)
{
    if (failed) {
        findings_add(visit->findings, LEVEL_PROBLEM, "mpi_port",
                     "%s cannot reach this machine's MPI port, %s", visit->name,
                     visit->doctor->mpi_address);
        advise_on_mpi_ports(visit, "here");
    }
    struct address address;
    struct error error;
    if (visit->they_move) {
        findings_add(visit->findings, LEVEL_SKIPPED, "mpi_port",
                     "the MPI port of %s was not tried: it is alone, and will move to the network "
                     "that leads here",
                     visit->name);
        conclude(visit);
    } else if (address_parse(&address, visit->their_mpi, false, &error) == 0) {
        dial(visit, STEP_THEIR_MPI, &address);
    } else {
        give_up(visit, "it names no MPI port");
    }
}

static void on_record(struct connection *connection, const unsigned char *bytes, size_t size)
{
    struct visit *visit = connection->owner;
    json_t *message = json_loadb((const char *)bytes, size, 0, NULL);
    if (strcmp(text_at(message, "type"), MESSAGE_PORT_RESULT) == 0) {
        bool failed = text_at(message, "failure")[0] != '\0';
        text_copy(visit->their_mpi, sizeof visit->their_mpi, text_at(message, "mpi"));
        visit->they_move = json_is_true(json_object_get(message, "moves"));
        if (visit->step == STEP_OUR_CONTROL && blame_family(visit))
            conclude(visit);
        else if (visit->step == STEP_OUR_CONTROL)
            hear_about_our_control(visit, failed);
        else if (visit->step == STEP_OUR_MPI)
            hear_about_our_mpi(visit, failed);
    }
    json_decref(message);
}

static void blame_handshake(struct visit *visit, const struct connection *connection)
{
    const char *cause = connection->reason.text;
    if (connection->fault == FAULT_WRONG_KEY) {
        findings_add(visit->findings, LEVEL_PROBLEM, "key",
                     "wrong key: %s does not have that of %s", visit->name,
                     visit->doctor->config.key_file);
        findings_advise(visit->findings,
                        "on the machine whose key is not the ring's, join with a line from "
                        "\"ringctl invite\", or put a copy of a member's key file in its place");
    } else if (connection->fault == FAULT_VERSION) {
        struct error words;
        error_set(&words, "%s: %s", visit->name, cause);
        findings_add_error(visit->findings, LEVEL_PROBLEM, "version", words.text, "upgrade ringd");
    } else if (connection->fault == FAULT_NOT_RINGD) {
        findings_add(visit->findings, LEVEL_PROBLEM, "control_port",
                     "another program than ringd answers for %s", visit->name);
        findings_advise(visit->findings, "use the address that \"ringctl status\" shows there");
    } else {
        blame_their_control(visit, cause, strcmp(cause, strerror(ECONNREFUSED)) == 0);
    }
    enter(visit, STEP_DONE);
}

static void on_closed(struct connection *connection)
{
    struct visit *visit = connection->owner;
    visit->connection = NULL;
    if (visit->step == STEP_THEIR_CONTROL)
        blame_handshake(visit, connection);
    else if (visit->step < STEP_THEIR_MPI)
        give_up(visit, connection->reason.text);
}

/* Whether dialling it would reach the doctor's own stand-in for the control port. */
static bool is_stand_in(const struct doctor *doctor, const struct address *address)
{
    const struct address *bound = &doctor->endpoint.bound;
    char interface[IF_NAMESIZE];
    return doctor->control_port && address_port(address) == address_port(bound) &&
           (address_is_any(bound) ? address_interface(address, interface)
                                  : address_same_host(address, bound));
}

static void begin(struct visit *visit, struct doctor *doctor, const json_t *peer)
{
    static const struct connection_events events = { on_opened, on_record, NULL, on_closed };
    *visit = (struct visit){
        .doctor = doctor,
        .findings = json_array(),
        .name = text_at(peer, "name"),
        .absent = json_object_get(peer, "reason") != NULL,
    };
    struct error error;
    if (address_parse(&visit->address, text_at(peer, "address"), true, &error) != 0) {
        findings_add_error(visit->findings, LEVEL_PROBLEM, "host_name", error.text,
                           "correct the name, add it to /etc/hosts, or give an address");
        enter(visit, STEP_DONE);
    } else if (is_stand_in(doctor, &visit->address)) {
        blame_their_control(visit, "that is this machine, where no ringd runs", true);
        enter(visit, STEP_DONE);
    } else if (doctor->endpoint.has_key) {
        enter(visit, STEP_THEIR_CONTROL);
        visit->connection = connection_dial(&doctor->endpoint, &visit->address, PEERS_SERVICE, NULL,
                                            &events, visit);
    } else {
        dial(visit, STEP_THEIR_CONTROL, &visit->address);
    }
}

/* Returns whether the visit is over, which it is at the latest when a step has taken too long. */
static bool is_over(struct visit *visit)
{
    path_check_tick(&visit->path, clock_now_ms());
    if (visit->step >= STEP_LARGE_PACKETS || clock_left_ms(visit->deadline_ms) > 0)
        return visit->step == STEP_DONE;
    if (visit->step == STEP_THEIR_CONTROL || visit->step == STEP_THEIR_MPI)
        dialled(visit, ETIMEDOUT);
    else
        give_up(visit, "it gave no verdict, so its engine may be starting");
    return visit->step == STEP_DONE;
}

static void visit_some(struct doctor *doctor, size_t first, size_t count)
{
    struct visit visits[VISITS_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        begin(&visits[i], doctor, json_array_get(doctor->peers, first + i));
    for (size_t over = 0; over < count;) {
        sd_event_run(doctor->endpoint.loop, TICK_US);
        over = 0;
        for (size_t i = 0; i < count; i++)
            over += is_over(&visits[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (visits[i].connection)
            connection_destroy(visits[i].connection);
        json_array_extend(doctor->findings, visits[i].findings);
        json_decref(visits[i].findings);
    }
}

void doctor_visit_peers(struct doctor *doctor)
{
    size_t count = json_array_size(doctor->peers);
    for (size_t first = 0; first < count; first += VISITS_AT_ONCE)
        visit_some(doctor, first, MIN(count - first, (size_t)VISITS_AT_ONCE));
}
