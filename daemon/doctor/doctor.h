/* The state that the doctor's checks share. */
#ifndef DAEMON_DOCTOR_DOCTOR_H
#define DAEMON_DOCTOR_DOCTOR_H

#include "daemon/doctor/findings.h"
#include "daemon/supervisor/node.h"

struct doctor {
    json_t *findings;
    json_t *status; /* the running daemon's, or NULL */
    json_t *peers; /* to be visited, each with "name" and "address", and "reason" if it is absent */

    /* A stand-in for the daemon, with just enough to dial: settings, key, loop and control port.
     * Its id is random and `has_key` stays false, so it is nobody's peer and serves nobody. */
    struct node node;
    bool key_read;
    char
        mpi_address[ADDRESS_TEXT_SIZE]; /* of the engine or of a stand-in; "" if there is neither */
};

/* machine.c: try MPICH; see what a name of this machine, or of another, resolves to. */
void doctor_check_mpich(struct doctor *doctor);
void doctor_check_host_names(struct doctor *doctor);

/* visit.c: try the key and both kinds of port, in both directions, with each peer. */
void doctor_visit_peers(struct doctor *doctor);

#endif
