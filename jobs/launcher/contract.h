/* What passes between the daemon, ringd-launcher, and the ringd-starter that it becomes.
 *
 * The daemon's first packet is the name of an account, and nothing else. The launcher never
 * answers; all later packets are for the starter. */
#ifndef JOBS_LAUNCHER_CONTRACT_H
#define JOBS_LAUNCHER_CONTRACT_H

#define LAUNCHER_SOCKET "/run/ringd-launcher.sock"

/* After the daemon's state directory: the one that has a state directory for each account. */
#define LAUNCHER_USERS_SUFFIX "-users"

/* In the starter's environment: its account and that one's state directory; or why it has neither.
 */
#define LAUNCHER_ENV_ACCOUNT "RINGD_ACCOUNT"
#define LAUNCHER_ENV_STATE "RINGD_STATE"
#define LAUNCHER_ENV_REFUSAL "RINGD_REFUSAL"

/* The starter's argument, which makes room for the names that its children take. */
#define LAUNCHER_STARTER_ARGUMENT "of this node's jobs' agents and coordinators"

enum {
    LAUNCHER_FD = 3, /* the connection, in both programs */
};

#endif
