/* The check of ringctl doctor that is made as the caller: whether its jobs can run on every member.
 */
#ifndef CTL_ACCOUNTS_H
#define CTL_ACCOUNTS_H

#include <jansson.h>

/* Add to the findings, if this node is in a working ring and its job_user is "submitter". */
void accounts_examine(json_t *findings);

#endif
