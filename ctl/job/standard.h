/* A standard stream in the event loop. It is shared with other programs, so it stays blocking. */
#ifndef CTL_JOB_STANDARD_H
#define CTL_JOB_STANDARD_H

#include <stdbool.h>
#include <systemd/sd-event.h>

/* Wait for `events` on `fd`, or stop waiting. *source is NULL at first, and is made when first
 * wanted; the caller releases it. */
void standard_watch(sd_event *loop, sd_event_source **source, bool wanted, int fd, uint32_t events,
                    sd_event_io_handler_t ready, void *context);

#endif
