/* ringctl io tune: the search for faster hints. */
#ifndef CTL_IO_TUNE_H
#define CTL_IO_TUNE_H

/* argv[0] is "tune". Returns the exit status. */
int io_tune(int argc, char **argv);

#endif
