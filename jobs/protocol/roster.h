/* A job's roster: the registry entries through which the processes of a libringmpi program, and
 * ringctl, agree on who is in the job and who wants in or out.
 *
 * Processes that were started together are a group, with a number that is unique in the ring. All
 * keys start with "roster/JOB/":
 *
 *     present/GROUP.RANK    tethered to the process, so it goes if that dies
 *     admitted/GROUP.RANK   the process removes it when it goes in good order
 *     dismissed/GROUP.RANK  asks the process to leave
 *     invitation/GROUP      the job's answer to a group that waits
 *     news/GROUP            how it has fared, for whoever asked for it
 *     stayed/NODE           a member there has closed the job, and not left it
 *
 * The first two are pinned, and the rest history. None depends on a connection to a daemon.
 *
 * So a process that is admitted but not present has been lost. Functions return 0 or a negative
 * RING_E* code, with its words in ring_error_text(). */
#ifndef JOBS_PROTOCOL_ROSTER_H
#define JOBS_PROTOCOL_ROSTER_H

#include <jansson.h>
#include <stdbool.h>

#include "lib/ring/ring.h"

/* What a job's coordinator tells the processes that it starts. */
#define ROSTER_ENV_JOB "RING_JOB"
#define ROSTER_ENV_SITE "RING_SITE"
#define ROSTER_ENV_JOIN "RINGMPI_JOIN"
#define ROSTER_ENV_GROUP "RINGMPI_GROUP"

enum {
    ROSTER_VERSION = 1, /* of these entries, and of what the processes say to each other in MPI */
    ROSTER_NO_ID = -1,
};

struct roster_process {
    uint64_t group;
    int rank; /* in its group's MPI_COMM_WORLD */
    int id;   /* in the job, or ROSTER_NO_ID if it has not been admitted */
    const char *node;
    int pid;
    int version;
    bool guest; /* started apart from the job, so that its coordinator cannot end this process */
    bool present;
    bool dismissed;

    int attempt;    /* rank 0 of a group that waits: which request this is, from 1; otherwise 0 */
    bool connected; /* the whole group has come through MPI_Comm_connect in this attempt */
};

enum roster_answer {
    ROSTER_UNANSWERED,
    ROSTER_CONNECT,  /* to the port in `text` */
    ROSTER_ADMITTED, /* now merge */
    ROSTER_MISSED,   /* the group did not connect in time, and may ask again */
    ROSTER_REFUSED,  /* for the reason in `text` */
};

struct roster_invitation {
    int attempt;
    enum roster_answer answer;
    const char *text;
};

/* The entries at one moment. Its strings last until roster_clear(). */
struct roster {
    uint64_t job;
    uint64_t revision;
    json_t *entries;
    size_t count;
    struct roster_process *processes; /* members by id, then the others by group and rank */
};

struct roster_key {
    char text[96];
};

/* The key of a job's entry; with "" for `rest`, the prefix of them all. */
struct roster_key roster_key(uint64_t job, const char *rest, ...)
    __attribute__((format(printf, 2, 3)));

/* Read the roster, replacing what *roster held; start with it zeroed but for `job`. */
int roster_read(struct ring_client *client, struct roster *roster);
void roster_clear(struct roster *roster);

/* Wait for a change, and take it. Returns RING_ETIMEOUT with the roster as it was. */
int roster_await(struct ring_client *client, struct roster *roster, int timeout_ms);

/* Take a change that this node knows of, or return a positive number. */
int roster_glance(struct ring_client *client, struct roster *roster);

/* These return NULL if there is none. */
const struct roster_process *roster_find(const struct roster *roster, uint64_t group, int rank);
const struct roster_process *roster_first_lost(const struct roster *roster);
const struct roster_process *roster_first_waiting(const struct roster *roster);

size_t roster_member_count(const struct roster *roster);

/* The answer to this attempt of a group's. */
struct roster_invitation roster_invitation(const struct roster *roster, uint64_t group,
                                           int attempt);

/* Take a number for a new group. */
int roster_new_group(struct ring_client *client, uint64_t *group);

/* Set *fd to a descriptor that must stay open for as long as the process is present. */
int roster_tether(struct ring_client *client, uint64_t job, const struct roster_process *process,
                  int *fd);

int roster_present(struct ring_client *client, uint64_t job, const struct roster_process *process);
int roster_admit(struct ring_client *client, uint64_t job, const struct roster_process *process);
int roster_dismiss(struct ring_client *client, uint64_t job, const struct roster_process *process);
int roster_invite(struct ring_client *client, uint64_t job, uint64_t group,
                  struct roster_invitation invitation);

/* Take a process off the roster, in an order that never shows it as lost. The first is for a job
 * that has ended, and the second for the process itself. */
int roster_remove(struct ring_client *client, uint64_t job, const struct roster_process *process);
int roster_withdraw(struct ring_client *client, uint64_t job, const struct roster_process *process);

/* A member that has not left says so before it withdraws. */
int roster_stay(struct ring_client *client, uint64_t job, const char *node);
bool roster_stayed(const struct roster *roster, const char *node);

#define ROSTER_NEWS_ADMITTED "admitted" /* a group is in */
#define ROSTER_NEWS_FAILED "failed"     /* a group that the coordinator started never will be */

/* The first news of a group stands. It is {"news": NEWS, "text": TEXT}; or NULL for none yet. */
int roster_tell(struct ring_client *client, uint64_t job, uint64_t group, const char *news,
                const char *text);
const json_t *roster_news(const struct roster *roster, uint64_t group);

/* Say that the job's first processes are on the roster. */
int roster_open(struct ring_client *client, uint64_t job);

#endif
