/* The environment of the probe's children. */
#include "daemon/engine/compat/loopback.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/engine/compat/environment.h"

void loopback_choose(int pmi_fd)
{
    char number[16];
    snprintf(number, sizeof number, "%d", pmi_fd);
    setenv("PMI_FD", number, true);
    setenv("PMI_RANK", "0", true);
    setenv("PMI_SIZE", "1", true);
    setenv("MPIR_CVAR_CH4_NETMOD", "ofi", true);
    setenv("FI_PROVIDER", "tcp", true);
    setenv("FI_TCP_IFACE", "lo", true);
    setenv("FI_TCP_IO_URING", "0", true);
    snprintf(number, sizeof number, "%d", ENVIRONMENT_INJECT_BYTES);
    setenv("FI_TCP_MAX_INJECT", number, true);
    /* An engine has these. They would fail a good MPICH: there are three ends, and no retry. */
    unsetenv("FI_TCP_PORT_LOW_RANGE");
    unsetenv("FI_TCP_PORT_HIGH_RANGE");
    unsetenv("MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY");
}
