/* The daemon's settings: defaults, then the config file, then flags. ringd.conf(5)
 * describes each. */
#ifndef DAEMON_SUPERVISOR_CONFIG_H
#define DAEMON_SUPERVISOR_CONFIG_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/base/error.h"

enum {
    CONFIG_WORD_SIZE = 320,
    CONFIG_FLAGS_MAX = 16,
};

/* A text setting that is empty has not been given, and its user chooses the default. */
struct config {
    char name[CONFIG_WORD_SIZE];
    char listen[CONFIG_WORD_SIZE];
    char interface[CONFIG_WORD_SIZE];
    char join[PATH_MAX]; /* with commas between */
    char token_file[PATH_MAX];
    char state_dir[PATH_MAX];
    char key_file[PATH_MAX];
    char socket[PATH_MAX];
    char socket_group[CONFIG_WORD_SIZE];
    char admin_group[CONFIG_WORD_SIZE];
    char job_user[CONFIG_WORD_SIZE];
    char log_level[CONFIG_WORD_SIZE];
    bool encrypt_links;
    bool require_tls;
    unsigned mpi_port_low;
    unsigned mpi_port_high;
    unsigned heartbeat_ms;
    unsigned failure_timeout_ms;
    unsigned subscriber_timeout_ms;
    unsigned retain_mib;
    unsigned job_output_mib;
    unsigned spin_us;
    /* These four are as in struct offer. */
    unsigned slots;
    uint64_t memory;
    unsigned gpus;
    char labels[PATH_MAX];
};

/* What the command line says. The strings are borrowed. */
struct config_flags {
    const char *file; /* or NULL for the default, which need not exist */
    const char *token;
    struct {
        const char *flag; /* a setting's name with '-' for '_' */
        const char *value;
    } given[CONFIG_FLAGS_MAX];
    size_t count;
};

/* Returns 0, or -1 with an error that names the file and line, or the flag. */
int config_load(struct config *config, const struct config_flags *flags, struct error *error);

/* Apply the text of a config file, which this modifies. `file` is only for messages. */
int config_apply_text(struct config *config, const char *file, char *text, size_t size,
                      struct error *error);

/* The value of a flag, or NULL. */
const char *config_flag(const struct config_flags *flags, const char *flag);

/* Copy the settings that can change while the daemon runs, and list in `stale` the names of the
 * others that differ. */
void config_reload(struct config *config, const struct config *fresh, char *stale, size_t size);

/* Whether `job_user` is "submitter". */
bool config_by_account(const struct config *config);

/* `log_level` as a syslog priority. */
int config_log_priority(const struct config *config);

#endif
