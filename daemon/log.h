/* The daemon's log, on standard error. Under systemd, lines carry their journal priority. */
#ifndef DAEMON_LOG_H
#define DAEMON_LOG_H

#include <syslog.h>

/* Show priorities up to this one; LOG_INFO at first. */
void log_set_level(int priority);

void log_say(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For lines that retries or strangers provoke: the same line is shown twice a minute at most, and
 * a flood of different ones is counted rather than shown. */
void log_sparingly(int priority, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
