/* ringctl's terminal, while a process has one of its own that stands for it. */
#ifndef CTL_JOB_TERMINAL_H
#define CTL_JOB_TERMINAL_H

#include <stdint.h>

/* As AGENT_RESIZE has it. */
uint64_t terminal_size(void);

/* Pass every key and every byte of output as it is, until terminal_restore() or the exit. */
void terminal_make_raw(void);
void terminal_restore(void);

#endif
