/* All the processes that descend from this one, which must be a subreaper. */
#ifndef CTL_LOCK_DESCENDANTS_H
#define CTL_LOCK_DESCENDANTS_H

/* One that is born meanwhile may be missed, so repeat SIGKILL until no child is left. */
void descendants_signal(int number);

#endif
