/* How "ringctl io tune" hands a set of hints to the processes of a traced job. */
#ifndef IO_MODEL_TRIAL_H
#define IO_MODEL_TRIAL_H

#define IO_TRIAL_VARIABLE "RINGD_IO_HINTS" /* holds the text of a ROMIO_HINTS file */

enum {
    IO_HINTS_FILE_MAX = 4095, /* bytes of one that ROMIO reads */
};

#endif
