/* What all of the supervisor's files need. */
#include "daemon/supervisor/supervisor.h"

#include <systemd/sd-daemon.h>

#include "lib/base/text.h"

void supervisor_exit(struct supervisor *supervisor, int status)
{
    supervisor->exit_status = MAX(supervisor->exit_status, status);
    supervisor->exiting = true;
    join_stop(&supervisor->join);
}

void supervisor_on_failure(void *context, const char *why)
{
    log_say(LOG_ERR, "%s", why);
    sd_notifyf(0, "STATUS=%s", why);
    supervisor_exit(context, 1);
}

void supervisor_fail(struct supervisor *supervisor, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    supervisor_on_failure(supervisor, error.text);
}

struct mpi_network supervisor_network(const struct supervisor *supervisor)
{
    struct mpi_network network = {
        .address = supervisor->address.address,
        .port_low = supervisor->config.mpi_port_low,
        .port_high = supervisor->config.mpi_port_high,
    };
    text_copy(network.interface, sizeof network.interface, supervisor->address.interface);
    return network;
}

void supervisor_save_identity(struct supervisor *supervisor)
{
    const struct membership *membership = &supervisor->core.membership;
    disk_save_state(&supervisor->disk, state_format(&supervisor->identity, &membership->saved),
                    membership->save_serial);
}

int supervisor_save_last(struct supervisor *supervisor, const struct identity *identity,
                         const struct saved_state *saved, struct error *error)
{
    disk_close(&supervisor->disk);
    return state_save(supervisor->config.state_dir, identity, saved, error);
}

void supervisor_retract_start(struct supervisor *supervisor)
{
    struct identity before = supervisor->identity;
    before.incarnation--;
    struct error error;
    if (supervisor_save_last(supervisor, &before, &supervisor->core.membership.saved, &error) != 0)
        log_say(LOG_ERR, "%s", error.text);
}
