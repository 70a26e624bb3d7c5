/* The state that the doctor's checks share. */
#ifndef DAEMON_DOCTOR_DOCTOR_H
#define DAEMON_DOCTOR_DOCTOR_H

#include "daemon/doctor/findings.h"
#include "daemon/net/advertise.h"
#include "daemon/net/connection.h"
#include "daemon/supervisor/config.h"

struct doctor {
    json_t *findings;
    json_t *status; /* the running daemon's, or NULL */
    json_t *peers; /* to be visited, each with "name" and "address", and "reason" if it is absent */

    struct config_flags flags;
    struct config config;
    struct endpoint endpoint;      /* its id is random, so it is nobody's peer; it serves nobody */
    sd_event_source *control_port; /* held in the daemon's place, if that does not run */
    struct advertised address;     /* the daemon's, or what it would choose */
    /* Of the engine or of a stand-in; "" if there is neither. */
    char mpi_address[ADDRESS_TEXT_SIZE];
};

/* machine.c: try MPICH; look for a faster fabric than TCP; see what a name of this machine, or of
 * another, resolves to. */
void doctor_check_mpich(struct doctor *doctor);
void doctor_check_fabric(struct doctor *doctor);
void doctor_check_host_names(struct doctor *doctor);

/* visit.c: try the key and both kinds of port, in both directions, with each peer. */
void doctor_visit_peers(struct doctor *doctor);

#endif
