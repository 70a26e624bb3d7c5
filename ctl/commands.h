/* ringctl's commands. Each is also a row of the table in main.c. */
#ifndef CTL_COMMANDS_H
#define CTL_COMMANDS_H

#include "ctl/ctl.h"

extern const struct ctl_command ctl_status;
extern const struct ctl_command ctl_wait;
extern const struct ctl_command ctl_send;
extern const struct ctl_command ctl_recv;
extern const struct ctl_command ctl_kv;
extern const struct ctl_command ctl_lock;
extern const struct ctl_command ctl_barrier;
extern const struct ctl_command ctl_invite;
extern const struct ctl_command ctl_leave;
extern const struct ctl_command ctl_bench;
extern const struct ctl_command ctl_evict;
extern const struct ctl_command ctl_rekey;
extern const struct ctl_command ctl_exec;
extern const struct ctl_command ctl_run;
extern const struct ctl_command ctl_scatter;
extern const struct ctl_command ctl_cp;
extern const struct ctl_command ctl_fetch;
extern const struct ctl_command ctl_jobs;
extern const struct ctl_command ctl_logs;
extern const struct ctl_command ctl_attach;
extern const struct ctl_command ctl_detach;
extern const struct ctl_command ctl_ps;
extern const struct ctl_command ctl_kill;
extern const struct ctl_command ctl_grow;
extern const struct ctl_command ctl_shrink;
extern const struct ctl_command ctl_names;
extern const struct ctl_command ctl_io;
extern const struct ctl_command ctl_top;
extern const struct ctl_command ctl_metrics;
extern const struct ctl_command ctl_doctor;
extern const struct ctl_command ctl_submit;
extern const struct ctl_command ctl_tasks;
extern const struct ctl_command ctl_retry;
extern const struct ctl_command ctl_nodes;
extern const struct ctl_command ctl_drain;
extern const struct ctl_command ctl_resume;

#endif
