/* ringd-doctor: the checks of "ringctl doctor". Its argument is a JSON object of ringd's flags, in
 * which "join" names the hosts to visit. It prints a JSON array of findings.
 *
 * This file learns what the node is, from the daemon if that runs and otherwise from its files. */
#include <errno.h>
#include <signal.h>
#include <sodium.h>
#include <unistd.h>

#include "daemon/cluster/join.h"
#include "daemon/cluster/state.h"
#include "daemon/doctor/doctor.h"
#include "daemon/log.h"
#include "daemon/net/control_port.h"
#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/ring/request.h"

enum {
    ANSWER_MS = 5000,
};

static bool load_settings(struct doctor *doctor, json_t *given)
{
    struct config_flags *flags = &doctor->flags;
    const char *flag;
    json_t *value;
    json_object_foreach (given, flag, value) {
        if (strcmp(flag, "config") == 0) {
            flags->file = text_at(given, flag);
        } else if (flags->count < CONFIG_FLAGS_MAX) {
            flags->given[flags->count].flag = flag;
            flags->given[flags->count++].value = text_at(given, flag);
        }
    }
    struct error error;
    if (config_load(&doctor->config, flags, &error) == 0)
        return true;
    findings_add_error(doctor->findings, LEVEL_PROBLEM, "config", error.text, "see ringd.conf(5)");
    return false;
}

/* Returns false if there is a daemon that cannot be asked, beside which no stand-in can listen. */
static bool ask_daemon(struct doctor *doctor)
{
    struct ring_client *client = NULL;
    int result = ring_connect(config_flag(&doctor->flags, "socket"), &client);
    struct error error;
    error_set(&error, "%s", result != 0 ? ring_error_text() : "");
    if (result == RING_ENODAEMON && ring_connect(doctor->config.socket, &client) == 0)
        result = 0;
    if (result == 0)
        result = ring_request(client, REQUEST(REQUEST_STATUS), ANSWER_MS, &doctor->status);
    ring_close(client);

    if (result == 0)
        findings_add(doctor->findings, LEVEL_OK, "daemon", "ringd %s runs as node %s, at %s on %s",
                     text_at(doctor->status, "version"), text_at(doctor->status, "name"),
                     text_at(doctor->status, "address"), text_at(doctor->status, "interface"));
    else if (result == RING_ENODAEMON && config_flag(&doctor->flags, "join"))
        findings_add(doctor->findings, LEVEL_OK, "daemon", "no ringd runs here yet");
    else
        findings_add_error(doctor->findings, LEVEL_PROBLEM, "daemon",
                           error.text[0] != '\0' ? error.text : ring_error_text(), "restart ringd");
    return result == 0 || result == RING_ENODAEMON;
}

static void check_quorum(struct doctor *doctor)
{
    const json_t *status = doctor->status;
    const json_t *awaited = json_array_get(json_object_get(status, "waiting_for"), 0);
    const char *detail = text_at(status, "detail");
    bool quorate = json_is_true(json_object_get(status, "quorate"));
    const char *remedy = strstr(detail, ". Start "); /* status_sentence() has its own */
    findings_add(doctor->findings, quorate ? LEVEL_OK : LEVEL_PROBLEM, "quorum", "%s is %.*s",
                 text_at(status, "name"), remedy ? (int)(remedy - detail) : (int)strlen(detail),
                 detail);
    if (awaited)
        findings_advise(
            doctor->findings,
            "start the nodes that it waits for, or mend the network; only for a machine "
            "that is gone for good, run \"ringctl evict %s --force\" on one node: if "
            "this one is merely cut off and the others still run, that makes two rings",
            text_at(awaited, "name"));
    else if (!quorate)
        findings_advise(
            doctor->findings,
            "run \"ringctl doctor HOST\" with a member of the ring, and read ringd's log");

    size_t i;
    const json_t *absent;
    json_array_foreach (json_object_get(status, "absent"), i, absent) {
        const char *name = text_at(absent, "name");
        if (strcmp(name, text_at(status, "name")) == 0)
            continue;
        findings_add(doctor->findings, LEVEL_WARNING, "absent", "%s is absent: %s at %s", name,
                     text_at(absent, "reason"), text_at(absent, "last_seen"));
        findings_advise(doctor->findings,
                        "run \"ringctl doctor\" there; or forget it with \"ringctl evict %s\"",
                        name);
    }
}

static void report_warnings(struct doctor *doctor)
{
    size_t i;
    const json_t *warning;
    json_array_foreach (json_object_get(doctor->status, "warnings"), i, warning) {
        struct error words;
        error_set(&words, "%s: %s", text_at(warning, "node"), text_at(warning, "text"));
        findings_add_error(doctor->findings, LEVEL_PROBLEM, text_at(warning, "kind"), words.text,
                           "read ringd's log there");
    }
}

static void list_seeds(struct doctor *doctor)
{
    char *seeds[JOIN_SEEDS_MAX];
    size_t count = join_split_seeds(doctor->config.join, seeds);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(doctor->peers,
                              json_pack("{s:s, s:s}", "name", seeds[i], "address", seeds[i]));
}

static void list_live_peers(struct doctor *doctor)
{
    json_array_extend(doctor->peers, json_object_get(doctor->status, "members"));
    json_array_extend(doctor->peers, json_object_get(doctor->status, "absent"));
    for (size_t i = json_array_size(doctor->peers); i-- > 0;) {
        if (json_equal(json_object_get(json_array_get(doctor->peers, i), "rank"),
                       json_object_get(doctor->status, "rank")))
            json_array_remove(doctor->peers, i);
    }
}

static void list_saved_peers(struct doctor *doctor)
{
    struct identity identity;
    struct saved_state saved = { 0 };
    struct error error;
    if (state_load(doctor->config.state_dir, &identity, &saved, &error) != 0) {
        findings_add_error(doctor->findings, LEVEL_PROBLEM, "state", error.text,
                           "run the doctor as the daemon's user, or with sudo");
        return;
    }
    for (unsigned i = 0; saved.view && !identity.departed && i < saved.view->count; i++) {
        const struct node_record *record = &saved.view->nodes[i];
        if (record->id != identity.id)
            json_array_append_new(
                doctor->peers,
                json_pack("{s:s, s:s, s:s*}", "name", record->name, "address", record->address,
                          "reason",
                          i < saved.view->member_count ? NULL : standing_name(record->standing)));
    }
    saved_state_clear(&saved);
}

/* As for the daemon, a known ring overrides a `join` that is left in the config file. */
static void list_peers(struct doctor *doctor)
{
    bool named = config_flag(&doctor->flags, "join") != NULL;
    if (!named && doctor->status)
        list_live_peers(doctor);
    else if (!named)
        list_saved_peers(doctor);
    if (json_array_size(doctor->peers) == 0)
        list_seeds(doctor);
}

static void load_key(struct doctor *doctor)
{
    char *path = doctor->config.key_file;
    if (doctor->status && !config_flag(&doctor->flags, "key-file"))
        text_copy(path, sizeof doctor->config.key_file, text_at(doctor->status, "key_file"));
    struct error error;
    struct secret key;
    if (access(path, R_OK) != 0) {
        bool missing = errno == ENOENT;
        findings_add(doctor->findings, LEVEL_SKIPPED, "key",
                     "%s %s, so neither the key nor the MPI ports were tried", path,
                     missing ? "does not exist" : "cannot be read");
        findings_advise(doctor->findings,
                        missing ? "founding or joining a ring makes it; or give --key-file"
                                : "run the doctor as the daemon's user, or with sudo");
    } else if (key_load(&key, path, &error) != 0) {
        findings_add_error(doctor->findings, LEVEL_PROBLEM, "key", error.text,
                           "copy a member's key file there");
    } else {
        doctor->endpoint.key = key_identify(&key);
        doctor->endpoint.has_key = true;
    }
}

static void adopt_addresses(struct doctor *doctor)
{
    struct error error;
    text_copy(doctor->address.text, sizeof doctor->address.text,
              text_at(doctor->status, "address"));
    text_copy(doctor->address.interface, sizeof doctor->address.interface,
              text_at(doctor->status, "interface"));
    text_copy(doctor->mpi_address, sizeof doctor->mpi_address,
              text_at(doctor->status, "mpi_address"));
    address_parse(&doctor->address.address, doctor->address.text, false, &error);
}

/* Listen, until this process ends, on a port that an engine might get. */
static void stand_in_for_engine(struct doctor *doctor)
{
    const struct config *config = &doctor->config;
    struct address address = doctor->address.address;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
    for (unsigned port = config->mpi_port_low; fd >= 0 && port <= config->mpi_port_high; port++) {
        address_set_port(&address, port);
        if (bind(fd, &address.any, address_size(&address)) == 0 && listen(fd, SOMAXCONN) == 0 &&
            address_of_socket(&address, fd)) {
            address_format(&address, doctor->mpi_address, sizeof doctor->mpi_address);
            return;
        }
    }
    findings_add(doctor->findings, LEVEL_PROBLEM, "mpi_port", "no MPI port is free: %s",
                 strerror(errno));
    findings_advise(doctor->findings, "widen the range from mpi_port_low to mpi_port_high");
}

static void stand_in_for_daemon(struct doctor *doctor)
{
    struct address peer;
    struct error error;
    const char *first = text_at(json_array_get(doctor->peers, 0), "address");
    bool has_peer = address_parse(&peer, first, true, &error) == 0;
    doctor->control_port =
        control_port_open(&doctor->endpoint, doctor->config.listen, false, &error);
    doctor->address = (struct advertised){ .bound = doctor->endpoint.bound,
                                           .named_interface = doctor->config.interface };
    if (!doctor->control_port ||
        advertise_choose(&doctor->address, has_peer ? &peer : NULL, &error) != 0) {
        findings_add_error(doctor->findings, LEVEL_PROBLEM,
                           doctor->control_port ? "interface" : "control_port", error.text,
                           "correct the address to listen on");
        return;
    }
    findings_add(doctor->findings, LEVEL_OK, "interface", "ringd can listen at %s, on %s",
                 doctor->address.text, doctor->address.interface);
    stand_in_for_engine(doctor);
}

static void examine(struct doctor *doctor, sd_event *loop, json_t *flags)
{
    doctor_check_mpich(doctor);
    doctor_check_fabric(doctor);
    if (!load_settings(doctor, flags) || !ask_daemon(doctor))
        return;
    struct node_record self = { .id = random_id(), .session = random_id(), .name = "doctor" };
    endpoint_open(&doctor->endpoint, loop, &self, doctor->config.failure_timeout_ms);
    doctor->endpoint.require_tls = doctor->config.require_tls;
    list_peers(doctor);
    if (doctor->status) {
        check_quorum(doctor);
        report_warnings(doctor);
        adopt_addresses(doctor);
    } else {
        stand_in_for_daemon(doctor);
    }
    doctor_check_host_names(doctor);
    load_key(doctor);
    struct error error;
    if (tls_init(&error) == 0)
        doctor_visit_peers(doctor);
    else
        findings_add_error(doctor->findings, LEVEL_PROBLEM, "key", error.text, "mend OpenSSL");
}

int main(int argc, char **argv)
{
    json_t *flags = argc == 2 ? json_loads(argv[1], 0, NULL) : NULL;
    if (!json_is_object(flags) || sodium_init() < 0) {
        fputs("ringd-doctor: only \"ringctl doctor\" starts this program\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    log_set_level(LOG_ERR);
    static struct doctor doctor;
    doctor.findings = json_array();
    doctor.peers = json_array();
    sd_event *loop = NULL;
    sd_event_new(&loop);

    examine(&doctor, must(loop), flags);
    sd_event_source_disable_unref(doctor.control_port);
    endpoint_close(&doctor.endpoint);
    sd_event_unref(loop);
    json_decref(flags);
    return json_dumpf(doctor.findings, stdout, 0) != 0;
}
