/* A thread that writes in the state directory, so that the event loop never waits for a disk. It
 * keeps trying a write that fails, and watches the disk's speed and free space. */
#ifndef DAEMON_CLUSTER_DISK_H
#define DAEMON_CLUSTER_DISK_H

#include <jansson.h>
#include <pthread.h>
#include <systemd/sd-event.h>

#include "daemon/net/key.h"
#include "lib/base/bytes.h"

struct disk_hooks {
    void *context;
    void (*saved)(void *context, uint64_t serial);
    void (*failed)(void *context, int cause, const char *why); /* an errno value; may be NULL */
    void (*key_saved)(void *context); /* needed only with disk_save_key() */
};

/* Work that the thread does once. `done` follows, from the loop. */
struct disk_errand {
    void (*run)(void *context);
    void (*done)(void *context);
    void *context;
};

/* What the thread is to write, the key first. */
struct disk_order {
    char *state; /* or NULL */
    uint64_t serial;
    const char *key_file; /* or NULL */
    struct secret key;
    const char *file; /* or NULL */
    struct bytes text;
    uint64_t offset;
};

/* What it has found. */
struct disk_news {
    bool saved;
    bool key_saved;
    uint64_t serial;
    int cause; /* of the latest try's failure, or 0 */
    struct error why;
    uint64_t writing_since_ms; /* or 0 */
    uint64_t took_ms;
    bool full;
    const struct disk_errand *done; /* or NULL */
};

struct disk {
    const char *directory;
    struct disk_hooks hooks;
    sd_event_source *bell; /* an eventfd, by which the thread calls the loop */
    int bell_fd;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct disk_order order;
    const struct disk_errand *errand; /* or NULL */
    struct disk_news news;
    bool closing;
};

/* The thread inherits the caller's signal mask. */
int disk_open(struct disk *disk, sd_event *loop, const char *directory,
              const struct disk_hooks *hooks, struct error *error);

/* Wait for what was ordered to be tried once more, and end the thread. It may be closed already. */
void disk_close(struct disk *disk);

/* Takes over `text`. It replaces a state whose writing has not begun. If a serial is used again,
 * `saved` reports it only for the latest text. */
void disk_save_state(struct disk *disk, char *text, uint64_t serial);

/* The key reaches the disk before any later state does. */
void disk_save_key(struct disk *disk, const struct secret *key, const char *path);

/* Make a file end with `text`, which this takes over, at `offset`; at 0, replace it atomically. One
 * such write may be under way at a time. */
void disk_write(struct disk *disk, const char *path, struct bytes text, uint64_t offset);

/* One errand may be under way at a time. */
void disk_run(struct disk *disk, const struct disk_errand *errand);

/* Wait until all is written, or a try has failed. Returns whether anything was written. */
bool disk_wait(struct disk *disk);

/* Whether the disk is full, or the latest try failed. */
bool disk_is_unfit(struct disk *disk);

/* For two threads that write in one directory: each kind of trouble is named once. */
void disk_warn(struct disk *disk, struct disk *other, json_t *warnings);

#endif
