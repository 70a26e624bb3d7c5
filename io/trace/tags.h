/* The messages on a traced file's one communicator, beside the collectives of its exchange. */
#ifndef IO_TRACE_TAGS_H
#define IO_TRACE_TAGS_H

enum {
    TAG_TALLY,
    TAG_ORDERED,
};

#endif
