/* The kinds of trouble that a node reports of itself, as "warnings" in the status. */
#ifndef RING_WARNINGS_H
#define RING_WARNINGS_H

enum warning_kind {
    WARNING_SLOW_DISK,
    WARNING_FULL_DISK,
    WARNING_SLOW_SUBSCRIBER,
    WARNING_FAILING_ENGINE,
    WARNING_LARGE_PACKETS,
    WARNING_NO_NETWORK,
    WARNING_NO_RESOURCE,
    WARNING_REGISTRY,
    WARNING_JOB_USER,
    WARNING_KIND_COUNT,
};

/* Scripts rely on these. */
static inline const char *warning_name(enum warning_kind kind)
{
    static const char *const names[WARNING_KIND_COUNT] = {
        "slow_disk",  "full_disk",   "slow_subscriber", "failing_engine", "large_packets",
        "no_network", "no_resource", "registry",        "job_user",
    };
    return names[kind];
}

#endif
