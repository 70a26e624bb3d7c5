/* What a warden tells the agents on its node. */
#ifndef JOBS_CORE_WARDEN_WORDS_H
#define JOBS_CORE_WARDEN_WORDS_H

enum {
    /* That an agent does without WARDEN_PRESENT, since a change of view silences every warden. */
    WARDEN_GRACE_MIN_MS = 2000,
};

enum warden_word {
    WARDEN_HOLDER,     /* with {"holder": the token of the foreground ringctl, or ""} */
    WARDEN_STOP,       /* with an order */
    WARDEN_UNRECORDED, /* no record has this site; repeated while that is so */
    WARDEN_DISMISS,    /* the ring needs nothing more of it */
    WARDEN_PRESENT,    /* to a batch or a job that may restart, again and again: this node is in the
                        * ring. With {"drained", "alone"} */
};

#endif
