/* What remains of a site if its agent is killed. Where the daemon's cgroup is its own to divide,
 * each site has one. Elsewhere its processes are known by a variable, unless they have dropped it.
 */
#ifndef JOBS_AGENT_LEFTOVERS_H
#define JOBS_AGENT_LEFTOVERS_H

/* Make the site's cgroup. Returns its "cgroup.procs", open for writing, or -1 if it gets none. */
int leftovers_make_cgroup(const char *site);

/* Kill all that is in it, and remove it. */
void leftovers_remove_cgroup(const char *site);

void leftovers_kill_marked(const char *site);

#endif
