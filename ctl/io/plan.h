/* ringctl io plan: the report of a collective call that is not run. */
#ifndef CTL_IO_PLAN_H
#define CTL_IO_PLAN_H

/* argv[0] is "plan". Returns the exit status. */
int io_plan(int argc, char **argv);

#endif
