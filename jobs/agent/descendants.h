/* Ending all that descend from the agent, which adopts their orphans. */
#ifndef JOBS_AGENT_DESCENDANTS_H
#define JOBS_AGENT_DESCENDANTS_H

/* Kill and collect every descendant, whatever session it has moved to, and however fast
 * it forks. */
void descendants_kill(void);

#endif
