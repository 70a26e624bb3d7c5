/* The environment variables that steer MPICH and libfabric, each with its reason. */
#include "daemon/engine/compat/environment.h"

void environment_for_network(struct helper *helper, const struct mpi_network *network)
{
    /* The default module is UCX, whose port names can exceed MPI's limit. With any provider but
     * tcp, an engine exits as unfit. */
    helper_set(helper, "MPIR_CVAR_CH4_NETMOD=ofi");
    helper_set(helper, "FI_PROVIDER=tcp");
    /* UCX is loaded even so, and would spend hundreds of milliseconds patching the C library. */
    helper_set(helper, "UCX_MEM_EVENTS=no");
    /* libfabric may choose an interface, or an address on it, that peers cannot reach; links would
     * then time out. It has no variable for the address, so own_address.c reads this one. */
    helper_set(helper, "FI_TCP_IFACE=%s", network->interface);
    if (address_has_rival(&network->address, network->interface)) {
        char host[ADDRESS_TEXT_SIZE];
        address_format_host(&network->address, host, sizeof host);
        helper_set(helper, "RING_MPI_ADDRESS=%s", host);
    }
    /* Or it listens on any port, which a firewall would close. */
    if (network->port_low != 0) {
        helper_set(helper, "FI_TCP_PORT_LOW_RANGE=%u", network->port_low);
        helper_set(helper, "FI_TCP_PORT_HIGH_RANGE=%u", network->port_high);
    }
}

/* A process with no PMI server can neither publish a name nor connect. */
static void name_pmi_server(struct helper *helper)
{
    helper_set(helper, "PMI_FD=%d", ENVIRONMENT_PMI_FD);
    helper_set(helper, "PMI_RANK=0");
    helper_set(helper, "PMI_SIZE=1");
}

static void outlive_peers(struct helper *helper)
{
    /* Or a send to a dead peer is retried for ever, and the engine is replaced as stuck. */
    helper_set(helper, "MPIR_CVAR_CH4_OFI_MAX_EAGAIN_RETRY=64");
    /* A send to a dead peer aborts the survivor, even under MPI_ERRORS_RETURN, unless libfabric has
     * copied the message, as it does up to this size. See also clearing.c. */
    helper_set(helper, "FI_TCP_MAX_INJECT=%d", ENVIRONMENT_INJECT_BYTES);
}

/* The daemon's own environment could otherwise change what the gate relies on. */
static void keep_to_the_gate(struct helper *helper)
{
    /* With io_uring, libfabric would not call the stand-ins for send and recv. */
    helper_set(helper, "FI_TCP_IO_URING=0");
    /* With more, it would call them from two threads at once. */
    helper_set(helper, "MPIR_CVAR_CH4_NUM_VCIS=1");
}

static void start_quickly_and_quietly(struct helper *helper)
{
    /* UCX would take over the signals of a crash, and SIGHUP. */
    helper_set(helper, "UCX_HANDLE_ERRORS=none");
    helper_set(helper, "UCX_DEBUG_SIGNO=0");
    /* MPI_Init would survey the hardware, which a lone process has no use for. */
    helper_set(helper, "HWLOC_COMPONENTS=no_os,stop");
}

void environment_for_engine(struct helper *helper, const struct mpi_network *network)
{
    environment_for_network(helper, network);
    name_pmi_server(helper);
    outlive_peers(helper);
    keep_to_the_gate(helper);
    start_quickly_and_quietly(helper);
}
