/* Watching for checkpoint files. */
#include "jobs/agent/lookout.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

enum {
    QUIET_MS = 200,     /* after a closing, for the next writer, or for news of a death */
    PATIENCE_MS = 1000, /* with a file that is written anew too often to be left alone */
    READ_PAUSE_MS = 10, /* so that a busy log in the same folder does not keep the agent busy */
    LOOK_MS = 500,
    REMOVALS = IN_DELETE | IN_MOVED_FROM,
    EVENTS = IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_TO | REMOVALS,
};

static bool matches(const struct lookout *lookout, const char *path)
{
    for (const char *glob = NULL; (glob = fields_next(&lookout->globs, "glob", glob)) != NULL;) {
        if (fnmatch(glob, path, FNM_PATHNAME | FNM_PERIOD) == 0)
            return true;
    }
    return false;
}

/* Patience begins at a closing, and again while the file grows: its writers may be taking turns. */
static void note_closing(json_t *change, const char *path)
{
    struct stat status;
    json_int_t size = stat(path, &status) == 0 ? status.st_size : 0;
    if (json_object_get(change, "since") == NULL || size > number_at(change, "largest"))
        json_object_update_new(
            change, json_pack("{sO sI}", "since", json_object_get(change, "ms"), "largest", size));
}

static void note(struct lookout *lookout, const char *folder, const char *file, uint32_t mask)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, file);
    if (!matches(lookout, path))
        return;
    char *name = must(escape_text(path, strlen(path)));
    json_t *change =
        must(json_pack("{sI sb sI sI}", "mask", (json_int_t)mask, "removed", (mask & REMOVALS) != 0,
                       "ms", (json_int_t)clock_now_ms(), "event", (json_int_t)++lookout->events));
    json_object_update_missing(change, json_object_get(lookout->changes, name));
    if (mask & IN_CLOSE_WRITE)
        note_closing(change, path);
    json_object_set_new(lookout->changes, name, change);
    free(name);
}

/* What was written in a new folder before it was seen is taken as just closed. */
static void note_all(struct lookout *lookout, const char *folder)
{
    struct dirent **children;
    int count = file_list(folder[0] != '\0' ? folder : ".", &children);
    for (int i = 0; i < count; i++) {
        if (children[i]->d_type != DT_DIR)
            note(lookout, folder, children[i]->d_name, IN_CLOSE_WRITE);
        free(children[i]);
    }
    if (count >= 0)
        free(children);
}

struct folder_key {
    char text[16];
};

static struct folder_key folder_key(int number)
{
    struct folder_key key;
    snprintf(key.text, sizeof key.text, "%d", number);
    return key;
}

static int add_watch(const struct lookout *lookout, const char *folder)
{
    return inotify_add_watch(sd_event_source_get_io_fd(lookout->source),
                             folder[0] != '\0' ? folder : ".", EVENTS | IN_ONLYDIR);
}

static bool watch(struct lookout *lookout, const char *folder, bool is_first)
{
    int number = add_watch(lookout, folder);
    const json_t *known = json_object_get(lookout->folders, folder_key(number).text);
    if (number < 0 || (known != NULL && strcmp(json_string_value(known), folder) == 0))
        return number >= 0 || errno != ENOSPC;
    json_object_set_new(lookout->folders, folder_key(number).text, json_string_nocheck(folder));
    if (!is_first)
        note_all(lookout, folder);
    return true;
}

/* Returns false if the kernel would watch no more. */
static bool find_folders(struct lookout *lookout, bool is_first)
{
    bool all = true;
    for (const char *text = NULL; (text = fields_next(&lookout->globs, "glob", text)) != NULL;) {
        char *folders = must(strndup(text, (size_t)(basename(text) - text)));
        glob_t found = { 0 };
        if (folders[0] == '\0')
            all &= watch(lookout, "", is_first);
        else
            glob(folders, GLOB_NOSORT, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            all &= watch(lookout, found.gl_pathv[i], is_first);
        globfree(&found);
        free(folders);
    }
    lookout->look_ms = clock_deadline_ms(LOOK_MS);
    return all;
}

/* A program may put a new folder in the place of the old, and then empty the old. */
static bool has_successor(const struct lookout *lookout, const char *folder,
                          const struct inotify_event *event)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, event->name);
    return (event->mask & REMOVALS) && access(path, F_OK) == 0 &&
           add_watch(lookout, folder) != event->wd;
}

static void read_events(struct lookout *lookout)
{
    alignas(struct inotify_event) char data[16 * KIB];
    const struct inotify_event *event;
    for (ssize_t size;
         (size = read(sd_event_source_get_io_fd(lookout->source), data, sizeof data)) > 0;) {
        for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof *event + event->len)) {
            event = (const void *)(data + at);
            const char *folder =
                json_string_value(json_object_get(lookout->folders, folder_key(event->wd).text));
            if (event->mask & IN_Q_OVERFLOW)
                json_object_clear(lookout->folders);
            else if (event->mask & IN_IGNORED)
                json_object_del(lookout->folders, folder_key(event->wd).text);
            else if (folder != NULL && event->len > 0 && !(event->mask & IN_ISDIR) &&
                     !has_successor(lookout, folder, event))
                note(lookout, folder, event->name, event->mask);
        }
    }
}

static int on_events(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)fd;
    (void)ready;
    struct lookout *lookout = context;
    read_events(lookout);
    lookout->read_ms = clock_deadline_ms(READ_PAUSE_MS);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

/* A directory that matches stands for the files in it. */
static void list_globs(const struct bytes *setup, struct bytes *globs)
{
    for (const char *glob = NULL; (glob = fields_next(setup, "checkpoint", glob)) != NULL;) {
        fields_add(globs, "glob=%s", glob);
        fields_add(globs, "glob=%s/*", glob);
    }
}

int lookout_open(struct lookout *lookout, sd_event *loop, const struct bytes *setup,
                 struct error *error)
{
    lookout_close(lookout);
    list_globs(setup, &lookout->globs);
    if (lookout->globs.size == 0)
        return 0;
    lookout->folders = must(json_object());
    lookout->changes = must(json_object());
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd >= 0) {
        sd_event_add_io(loop, &lookout->source, fd, EPOLLIN, on_events, lookout);
        sd_event_source_set_io_fd_own(must(lookout->source), true);
    }
    if (fd >= 0 && find_folders(lookout, true))
        return 0;
    return error_set(error, "cannot watch for --checkpoint files; raise the sysctls "
                            "fs.inotify.max_user_instances and max_user_watches there");
}

void lookout_close(struct lookout *lookout)
{
    sd_event_source_disable_unref(lookout->source);
    json_decref(lookout->folders);
    json_decref(lookout->changes);
    bytes_clear(&lookout->globs);
    *lookout = (struct lookout){ 0 };
}

uint64_t lookout_step(struct lookout *lookout, uint64_t now_ms)
{
    if (lookout->source == NULL)
        return UINT64_MAX;
    if (lookout->read_ms != 0 && now_ms >= lookout->read_ms) {
        lookout->read_ms = 0;
        sd_event_source_set_enabled(lookout->source, SD_EVENT_ON);
    }
    if (now_ms >= lookout->look_ms)
        find_folders(lookout, false);
    return lookout->read_ms != 0 ? MIN(lookout->read_ms, lookout->look_ms) : lookout->look_ms;
}

static uint64_t complete_ms(const json_t *change)
{
    uint64_t mask = unsigned_at(change, "mask");
    if (mask & IN_MOVED_TO)
        return 0;
    return mask & IN_CLOSE_WRITE ? unsigned_at(change, "ms") + QUIET_MS : UINT64_MAX;
}

/* A program may remove its last checkpoint as soon as it has closed the next, so a removal waits
 * for whatever is closed, and goes only with that. */
json_t *lookout_gather(const struct lookout *lookout, uint64_t now_ms, uint64_t *due_ms)
{
    json_t *gathered = must(json_object()), *change;
    const char *name;
    bool is_all = true;
    json_object_foreach (lookout->changes, name, change) {
        uint64_t ready_ms = complete_ms(change);
        if (ready_ms != UINT64_MAX)
            ready_ms = MIN(ready_ms, unsigned_at(change, "since") + PATIENCE_MS);
        if (now_ms >= ready_ms)
            json_object_set(gathered, name, change);
        else
            *due_ms = MIN(*due_ms, ready_ms);
        is_all &= now_ms >= ready_ms || ready_ms == UINT64_MAX;
    }
    if (json_object_size(gathered) == 0) {
        json_decref(gathered);
        return NULL;
    }
    json_object_foreach (is_all ? lookout->changes : NULL, name, change) {
        if (lookout_is_removal(change))
            json_object_set(gathered, name, change);
    }
    return gathered;
}

void lookout_forget(struct lookout *lookout, json_t *gathered)
{
    const char *name;
    json_t *change;
    json_object_foreach (gathered, name, change) {
        json_t *now = json_object_get(lookout->changes, name);
        if (number_at(now, "event") == number_at(change, "event")) {
            json_object_del(lookout->changes, name);
        } else {
            json_object_set(now, "since", json_object_get(now, "ms"));
            json_object_del(now, "largest");
        }
    }
}

/* The new name matches no glob of the program's. */
static void move_aside(const char *name)
{
    char *path = must(strdup(name)), aside[PATH_MAX];
    escape_undo(path);
    snprintf(aside, sizeof aside, "%.*s.%s.unfinished", (int)(basename(path) - path), path,
             basename(path));
    rename(path, aside);
    free(path);
}

json_t *lookout_conclude(struct lookout *lookout, uint64_t death_ms)
{
    json_t *unfinished = must(json_object()), *change;
    if (lookout->source == NULL)
        return unfinished;
    read_events(lookout);
    find_folders(lookout, false);
    lookout->source = sd_event_source_disable_unref(lookout->source);
    const char *name;
    void *next;
    json_object_foreach_safe (lookout->changes, next, name, change) {
        if (complete_ms(change) < death_ms) {
            json_object_set_new(change, "mask", json_integer(IN_MOVED_TO));
            continue;
        }
        if (!lookout_is_removal(change)) {
            move_aside(name);
            json_object_set_new(unfinished, name, json_true());
        }
        json_object_del(lookout->changes, name);
    }
    return unfinished;
}

/* A date has whole seconds, and a file from just before the job may have the same. */
size_t lookout_move_strays(const struct bytes *setup, const json_t *kept, time_t since)
{
    size_t count = 0;
    struct bytes globs = { 0 };
    list_globs(setup, &globs);
    for (const char *text = NULL; (text = fields_next(&globs, "glob", text)) != NULL;) {
        glob_t found = { 0 };
        glob(text, GLOB_NOSORT, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            const char *path = found.gl_pathv[i];
            char *name = must(escape_text(path, strlen(path)));
            struct stat status;
            if (json_object_get(kept, name) == NULL && lstat(path, &status) == 0 &&
                S_ISREG(status.st_mode) && status.st_uid == geteuid() && status.st_mtime > since) {
                move_aside(name);
                count++;
            }
            free(name);
        }
        globfree(&found);
    }
    bytes_clear(&globs);
    return count;
}
