/* The daemon's log, on standard error. Under systemd, lines carry their journal priority. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <stdbool.h>
#include <syslog.h>

/* Show priorities up to this one; LOG_INFO at first. */
void log_set_level(int priority);

void log_say(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For lines that retries or strangers provoke: the same line is shown twice a minute at most, and
 * a flood of different ones is counted rather than shown. */
void log_sparingly(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* From here on a thread writes the lines, so that no caller waits for a full pipe or a stopped
 * terminal. If too many wait, the oldest are counted and dropped. Returns 0 or an errno value. The
 * child of a fork() must not log afterwards. */
int log_start_writer(void);

/* Wait until every line is written, or for `timeout_ms` unless that is negative. Returns whether
 * they are. */
bool log_flush(int timeout_ms);

#endif
