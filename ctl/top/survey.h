/* One round of questions to every member, and the report that two rounds make. */
#ifndef CTL_TOP_SURVEY_H
#define CTL_TOP_SURVEY_H

#include <jansson.h>

/* Returns a new {"status", "answers", "jobs"}, in which `answers` has the figures of each member
 * that answered in time, by name. Returns NULL, with the cause in ring_error_text(), if the daemon
 * does not answer. */
json_t *survey_take(void);

/* Returns a new report, as "ringctl top --json" prints it. With a NULL `before` it has no rates. */
json_t *survey_compare(const json_t *before, const json_t *now);

#endif
