/* Who may ask what. docs/security.md has the table.
 *
 * A job belongs to the "user" in its record, which the daemon writes there. Until the record
 * exists, its number belongs to the connection that took it. Root and the daemon's account are one
 * owner.
 *
 * With job_user = "daemon" every client is an administrator. The daemon still names users, and
 * vouches for them, since another member may care. */
#ifndef DAEMON_JOBS_RIGHTS_H
#define DAEMON_JOBS_RIGHTS_H

#include "daemon/clients/callers.h"
#include "daemon/clients/replica.h"

struct rights {
    struct replica *replica;
    bool enforced;
    const char *admin_group; /* or "" */
    gid_t admin_gid;
    struct callers callers;
    json_t *owners; /* by a record's key: {"revision", "account"}, as last read */
};

/* Set the first three beforehand. Returns 0, or -1 with an error. */
int rights_open(struct rights *rights, sd_event *loop, struct error *error);
void rights_close(struct rights *rights);

/* Returns whether the client's request may be served now. Otherwise it has been answered, or
 * deferred to `again`. */
bool rights_admit(struct rights *rights, struct local_client *client, local_handler *again,
                  void *context);

/* For a REQUEST_TUNNEL that has been admitted: the account whose agent it leads to. */
struct account_name rights_account_for(const struct rights *rights,
                                       const struct local_client *client);

/* Answer a REQUEST_ACCESS. */
void rights_serve_access(const struct rights *rights, struct local_client *client);

/* A replica's `screen`, whose context is the rights. */
json_t *rights_screen(void *context, const struct local_client *client, const char *key,
                      json_t *value);

/* The account that a job runs as; "" if that is not known. */
struct account_name rights_owner(const struct replica *replica, uint64_t job);

#endif
