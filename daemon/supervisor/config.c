/* The daemon's settings. */
#include "daemon/supervisor/config.h"

#include <errno.h>
#include <libconfig.h>
#include <string.h>
#include <strings.h>
#include <sys/un.h>
#include <syslog.h>

#include "daemon/cluster/join.h"
#include "daemon/core/view.h"
#include "daemon/jobs/offer.h"
#include "lib/base/address.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define CONFIG_FILE_MAX MIB

/* Appended to the text, since libconfig takes an unclosed comment or string for the end. */
#define END_MARK "end-of-ringd-settings"

enum kind {
    KIND_TEXT,
    KIND_PATH, /* text, in which a leading ~ is a home directory */
    KIND_LIST, /* text, which the file may also give as an array */
    KIND_SWITCH,
    KIND_NUMBER,
    KIND_SIZE, /* bytes, given as text with a unit */
};

struct setting {
    const char *name;
    size_t offset;
    size_t size;
    enum kind kind;
    int (*check)(const char *value, struct error *error);
    unsigned min;
    unsigned max;
    bool live; /* a reload applies it */
};

static const struct {
    const char *name;
    int priority;
} log_levels[] = {
    { "error", LOG_ERR }, { "warning", LOG_WARNING }, { "info", LOG_INFO }, { "debug", LOG_DEBUG }
};

static int priority_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(log_levels); i++) {
        if (strcasecmp(name, log_levels[i].name) == 0)
            return log_levels[i].priority;
    }
    return -1;
}

int config_log_priority(const struct config *config)
{
    return priority_of(config->log_level);
}

static int check_log_level(const char *value, struct error *error)
{
    if (priority_of(value) >= 0)
        return 0;
    return error_set(error, "\"%s\" is no level; use error, warning, info or debug", value);
}

bool config_by_account(const struct config *config)
{
    return strcasecmp(config->job_user, "submitter") == 0;
}

static int check_job_user(const char *value, struct error *error)
{
    if (strcasecmp(value, "submitter") == 0 || strcasecmp(value, "daemon") == 0)
        return 0;
    return error_set(error, "\"%s\" is neither \"submitter\" nor \"daemon\"", value);
}

static int check_name(const char *value, struct error *error)
{
    if (node_name_valid(value))
        return 0;
    return error_set(
        error,
        "\"%s\" cannot name a node; use up to %d letters, digits, '.', '-' and '_', but "
        "not a number, \"left\" or \"right\"",
        value, NODE_NAME_SIZE - 1);
}

static int check_address(const char *value, struct error *error)
{
    char host[ADDRESS_HOST_SIZE];
    unsigned port;
    return address_split(value, host, &port, error);
}

static int check_seeds(const char *value, struct error *error)
{
    char list[PATH_MAX];
    text_copy(list, sizeof list, value);
    char *seeds[JOIN_SEEDS_MAX];
    size_t count = join_split_seeds(list, seeds);
    if (count == 0 || count > JOIN_SEEDS_MAX)
        return error_set(error, "it names %zu hosts; give 1 to %d", count, JOIN_SEEDS_MAX);
    for (size_t i = 0; i < count; i++) {
        if (check_address(seeds[i], error) != 0)
            return -1;
    }
    return 0;
}

static int check_socket(const char *value, struct error *error)
{
    size_t most = sizeof((struct sockaddr_un *)NULL)->sun_path - 1;
    if (strlen(value) <= most)
        return 0;
    return error_set(error, "the path has %zu bytes; a socket's can have %zu", strlen(value), most);
}

#define FIELD(field) #field, offsetof(struct config, field), sizeof((struct config *)NULL)->field

static const struct setting settings[] = {
    { FIELD(name), .kind = KIND_TEXT, .check = check_name },
    { FIELD(listen), .kind = KIND_TEXT, .check = check_address },
    { FIELD(interface), .kind = KIND_TEXT },
    { FIELD(join), .kind = KIND_LIST, .check = check_seeds },
    { FIELD(token_file), .kind = KIND_PATH },
    { FIELD(state_dir), .kind = KIND_PATH },
    { FIELD(key_file), .kind = KIND_PATH },
    { FIELD(socket), .kind = KIND_PATH, .check = check_socket },
    { FIELD(socket_group), .kind = KIND_TEXT },
    { FIELD(admin_group), .kind = KIND_TEXT },
    { FIELD(job_user), .kind = KIND_TEXT, .check = check_job_user },
    { FIELD(log_level), .kind = KIND_TEXT, .check = check_log_level, .live = true },
    { FIELD(encrypt_links), .kind = KIND_SWITCH, .live = true },
    { FIELD(require_tls), .kind = KIND_SWITCH, .live = true },
    { FIELD(mpi_port_low), .kind = KIND_NUMBER, .min = 1024, .max = 65535 },
    { FIELD(mpi_port_high), .kind = KIND_NUMBER, .min = 1024, .max = 65535 },
    { FIELD(heartbeat_ms), .kind = KIND_NUMBER, .min = 10, .max = 60000 },
    { FIELD(failure_timeout_ms), .kind = KIND_NUMBER, .min = 50, .max = 600000 },
    { FIELD(subscriber_timeout_ms), .kind = KIND_NUMBER, .min = 100, .max = 600000, .live = true },
    { FIELD(retain_mib), .kind = KIND_NUMBER, .min = 1, .max = 16384 },
    { FIELD(job_output_mib), .kind = KIND_NUMBER, .min = 1, .max = 1048576, .live = true },
    { FIELD(spin_us), .kind = KIND_NUMBER, .min = 0, .max = 1000000, .live = true },
    { FIELD(slots), .kind = KIND_NUMBER, .min = 0, .max = OFFER_SLOTS_MAX },
    { FIELD(memory), .kind = KIND_SIZE, .min = MIB },
    { FIELD(gpus), .kind = KIND_NUMBER, .min = 0, .max = OFFER_GPUS_MAX },
    { FIELD(labels), .kind = KIND_LIST, .check = offer_check_labels },
};

static const struct setting *nearest_setting(const char *name)
{
    const struct setting *nearest = &settings[0];
    for (size_t i = 1; i < COUNT_OF(settings); i++) {
        if (text_distance(name, settings[i].name) < text_distance(name, nearest->name))
            nearest = &settings[i];
    }
    return nearest;
}

static int set_text(struct config *config, const struct setting *setting, const char *value,
                    struct error *error)
{
    if (value[0] == '\0')
        return error_set(error, "the value is empty; give one, or leave the setting out");
    char path[PATH_MAX];
    if (setting->kind == KIND_PATH) {
        if (paths_expand(path, value, error) != 0)
            return -1;
        value = path;
    }
    if (!text_copy((char *)config + setting->offset, setting->size, value))
        return error_set(error, "the value has more than %zu bytes", setting->size - 1);
    return setting->check ? setting->check(value, error) : 0;
}

static int apply_text(struct config *config, const struct setting *setting,
                      const config_setting_t *item, struct error *error)
{
    char joined[PATH_MAX + 1] = "";
    const char *value = config_setting_get_string(item);
    if (setting->kind == KIND_LIST &&
        (config_setting_is_array(item) || config_setting_is_list(item))) {
        if (config_setting_length(item) == 0)
            return 0;
        value = joined;
        for (int i = 0; value && i < config_setting_length(item); i++) {
            const char *element = config_setting_get_string_elem(item, i);
            if (element)
                text_append(joined, sizeof joined, "%s%s", i > 0 ? "," : "", element);
            else
                value = NULL;
        }
    }
    if (!value)
        return error_set(error, "%s is text; put its value in double quotes", setting->name);
    return set_text(config, setting, value, error) == 0 ? 0
                                                        : error_wrap(error, "%s", setting->name);
}

/* libconfig 1.5 silently wraps a number that needs more than 32 bits, so it is read again from the
 * text. */
static bool is_huge_number(const char *text, const config_setting_t *item)
{
    for (unsigned line = config_setting_source_line(item); line > 1 && strchr(text, '\n'); line--)
        text = strchr(text, '\n') + 1;
    const char *name = strstr(text, config_setting_name(item));
    if (!name)
        return false;
    const char *rest = name + strlen(config_setting_name(item));
    long long value = strtoll(rest + strspn(rest, " \t\r\n=:"), NULL, 0);
    return value > INT_MAX || value < INT_MIN;
}

static int apply_size(uint64_t *field, const struct setting *setting, const config_setting_t *item,
                      struct error *error)
{
    const char *value = config_setting_get_string(item);
    if (!value)
        return error_set(error, "%s is a size with a unit, in double quotes, as in \"16G\"",
                         setting->name);
    if (!text_to_size(value, setting->min, field))
        return error_set(error, "%s is \"%.80s\"; use a size from %s to 1024T, as in \"16G\"",
                         setting->name, value, text_from_size(setting->min).text);
    return 0;
}

static int apply_item(struct config *config, const config_setting_t *item, const char *text,
                      bool seen[], struct error *error)
{
    const char *name = config_setting_name(item);
    const struct setting *setting = nearest_setting(name);
    if (strcasecmp(name, setting->name) != 0)
        return error_set(error, "unknown setting \"%s\"; did you mean \"%s\"?", name,
                         setting->name);
    if (seen[setting - settings])
        return error_set(error, "%s is set twice; keep one", setting->name);
    seen[setting - settings] = true;

    void *field = (char *)config + setting->offset;
    int type = config_setting_type(item);
    if (setting->kind == KIND_SWITCH) {
        if (type != CONFIG_TYPE_BOOL)
            return error_set(error, "%s is true or false, without quotes", setting->name);
        *(bool *)field = config_setting_get_bool(item);
    } else if (setting->kind == KIND_NUMBER) {
        long long value = config_setting_get_int64(item);
        if ((type != CONFIG_TYPE_INT && type != CONFIG_TYPE_INT64) || is_huge_number(text, item))
            return error_set(error, "%s is a whole number from %u to %u, without quotes",
                             setting->name, setting->min, setting->max);
        if (value < setting->min || value > setting->max)
            return error_set(error, "%s is %lld; use a value from %u to %u", setting->name, value,
                             setting->min, setting->max);
        *(unsigned *)field = (unsigned)value;
    } else if (setting->kind == KIND_SIZE) {
        return apply_size(field, setting, item, error);
    } else {
        return apply_text(config, setting, item, error);
    }
    return 0;
}

static int check_together(const struct config *config, struct error *error)
{
    if (config->failure_timeout_ms < 4 * config->heartbeat_ms)
        return error_set(error,
                         "failure_timeout_ms is %u and heartbeat_ms is %u; make the first at least "
                         "four times the second",
                         config->failure_timeout_ms, config->heartbeat_ms);
    if ((config->mpi_port_low == 0) != (config->mpi_port_high == 0) ||
        config->mpi_port_low > config->mpi_port_high)
        return error_set(error, "set both mpi_port_low and mpi_port_high, the second no lower");
    return 0;
}

int config_apply_text(struct config *config, const char *file, char *text, size_t size,
                      struct error *error)
{
    if (strlen(text) != size)
        return error_set(error, "%s:1: this is not UTF-8 text; save the file as UTF-8", file);
    int lines = 1;
    for (char *at = text; *at != '\0'; at++) {
        if (at[0] == '\r' && at[1] != '\n')
            at[0] = '\n';
        lines += at[0] == '\n' && at[1] != '\0';
    }
    char *padded = NULL;
    if (asprintf(&padded, "%s\n" END_MARK "=0\n", file_skip_bom(text)) < 0)
        abort();
    config_t parsed;
    config_init(&parsed);
    config_set_include_dir(&parsed, "/dev/null"); /* it exits if it is to include a directory */
    int result = 0;
    const char *advice =
        strstr(text, "\xc2\xa0")
            ? "the file has no-break spaces, as text from a web page may; retype the line"
            : "a setting reads name = \"text\"; or name = 123;";
    if (!config_read_string(&parsed, padded))
        result = error_set(error, "%s:%d: %s; %s", file, MIN(config_error_line(&parsed), lines),
                           config_error_text(&parsed), advice);
    else if (config_setting_remove(config_root_setting(&parsed), END_MARK) != CONFIG_TRUE)
        result =
            error_set(error, "%s:%d: the file ends inside a /* comment or a quoted text; close it",
                      file, lines);

    bool seen[COUNT_OF(settings)] = { false };
    const config_setting_t *root = config_root_setting(&parsed);
    for (int i = 0; result == 0 && i < config_setting_length(root); i++) {
        const config_setting_t *item = config_setting_get_elem(root, (unsigned)i);
        if (apply_item(config, item, padded, seen, error) != 0)
            result = error_wrap(error, "%s:%u", file, config_setting_source_line(item));
    }
    if (result == 0 && check_together(config, error) != 0)
        result = error_wrap(error, "%s", file);
    config_destroy(&parsed);
    free(padded);
    return result;
}

static int apply_file(struct config *config, const char *file, bool required, struct error *error)
{
    size_t size;
    char *text = file_read(file, CONFIG_FILE_MAX, &size, NULL);
    if (!text)
        return errno == ENOENT && !required
                   ? 0
                   : error_set(error, "cannot read the config file %s: %s", file, strerror(errno));
    int result = config_apply_text(config, file, text, size, error);
    free(text);
    return result;
}

const char *config_flag(const struct config_flags *flags, const char *flag)
{
    for (size_t i = flags->count; i-- > 0;) {
        if (strcmp(flags->given[i].flag, flag) == 0)
            return flags->given[i].value;
    }
    return NULL;
}

static int apply_flag(struct config *config, const struct setting *setting, const char *value,
                      struct error *error)
{
    if (setting->kind != KIND_NUMBER)
        return set_text(config, setting, value, error);
    uint64_t number;
    if (!text_to_number(value, setting->min, setting->max, &number))
        return error_set(error, "it is \"%.80s\"; use a whole number from %u to %u", value,
                         setting->min, setting->max);
    *(unsigned *)(void *)((char *)config + setting->offset) = (unsigned)number;
    return 0;
}

int config_load(struct config *config, const struct config_flags *flags, struct error *error)
{
    *config = (struct config){
        .listen = ":7470",
        .log_level = "info",
        .encrypt_links = true,
        .heartbeat_ms = 250,
        .failure_timeout_ms = 1000,
        .subscriber_timeout_ms = 2000,
        .retain_mib = 64,
        .job_output_mib = 1024,
        .spin_us = 50,
        .slots = OFFER_UNSET,
        .gpus = OFFER_UNSET,
    };
    struct paths paths;
    paths_default(&paths);
    text_copy(config->state_dir, sizeof config->state_dir, paths.state_dir);
    text_copy(config->socket, sizeof config->socket, paths.socket);

    if (flags->file && paths_expand(paths.config, flags->file, error) != 0)
        return error_wrap(error, "--config");
    if (apply_file(config, paths.config, flags->file, error) != 0)
        return -1;
    for (size_t i = 0; i < flags->count; i++) {
        const struct setting *setting = nearest_setting(flags->given[i].flag);
        if (apply_flag(config, setting, flags->given[i].value, error) != 0)
            return error_wrap(error, "--%s", flags->given[i].flag);
    }
    if (config->key_file[0] == '\0')
        text_append(config->key_file, sizeof config->key_file, "%s/ring.key", config->state_dir);
    return 0;
}

void config_reload(struct config *config, const struct config *fresh, char *stale, size_t size)
{
    stale[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const struct setting *setting = &settings[i];
        char *old = (char *)config + setting->offset;
        const char *new = (const char *)fresh + setting->offset;
        bool text =
            setting->kind == KIND_TEXT || setting->kind == KIND_PATH || setting->kind == KIND_LIST;
        if (setting->live)
            memcpy(old, new, setting->size);
        else if ((text ? strcmp(old, new) : memcmp(old, new, setting->size)) != 0)
            text_append(stale, size, "%s%s", stale[0] != '\0' ? ", " : "", setting->name);
    }
}
