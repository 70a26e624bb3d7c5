/* What the doctor has found, as a JSON array in the form that ringctl(1) gives. */
#ifndef DAEMON_DOCTOR_FINDINGS_H
#define DAEMON_DOCTOR_FINDINGS_H

#include <jansson.h>

enum level {
    LEVEL_OK,
    LEVEL_SKIPPED, /* the check could not be made */
    LEVEL_WARNING, /* the ring can work in spite of it */
    LEVEL_PROBLEM,
};

/* Add a finding. Scripts rely on the names of checks. */
void findings_add(json_t *findings, enum level level, const char *check, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Give the latest finding its remedy. */
void findings_advise(json_t *findings, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Add an error of the daemon's, which reads "CAUSE; REMEDY", or else gets the remedy given. */
void findings_add_error(json_t *findings, enum level level, const char *check, const char *error,
                        const char *remedy);

#endif
