/* Keeping a node's depot within its limits, and stocked. */
#include "jobs/files/tidy.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "jobs/core/record.h"
#include "jobs/protocol/deposit.h"
#include "jobs/protocol/depot.h"
#include "lib/base/account.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"

static const struct tidy_limits usual = { 4096 * MIB, 8192, 4096 * MIB, COPY_COUNT_MAX };

enum {
    SPARE_SHARE = 4,       /* of the room that they could have, if that is less */
    DEPOSIT_GRACE_S = 600, /* in which its record is written */
    PERIOD_S = 60,
    MANY_BYTES = 64 * 1024 * 1024,
};

struct item {
    char name[CONTENT_HASH_SIZE];
    time_t used;
    uint64_t bytes;
};

/* What could be dropped from one part of the depot. */
struct spares {
    const char *state_dir;
    const char *part;
    struct bytes items;
    uint64_t bytes;
};

typedef void visitor(void *context, const char *path, const struct stat *status);

static void visit(const char *directory, visitor *each, void *context)
{
    DIR *listing = opendir(directory);
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        char *path = file_join(directory, entry->d_name);
        struct stat status;
        if (entry->d_name[0] != '.' && lstat(path, &status) == 0)
            each(context, path, &status);
        free(path);
    }
    closedir(listing);
}

static void visit_part(const char *state_dir, const char *part, visitor *each, void *context)
{
    char directory[PATH_MAX];
    depot_path(directory, state_dir, part, "");
    visit(directory, each, context);
}

/* Returns whether it is gone. The name goes first, so that nobody finds half of it. */
static bool remove_folder(const char *state_dir, const char *path, time_t age_s)
{
    char doomed[PATH_MAX];
    depot_prepare(doomed, state_dir, DEPOT_HELD, "XXXXXX");
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    bool goes = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 &&
                status.st_mtime + age_s <= time(NULL);
    if (goes)
        file_remove_tree(mkdtemp(doomed) != NULL && rename(path, doomed) == 0 ? doomed : path);
    if (fd >= 0)
        close(fd);
    return goes;
}

static void sweep_folder(void *state_dir, const char *path, const struct stat *status)
{
    (void)status;
    remove_folder(state_dir, path, PERIOD_S);
}

static void sweep_link(void *context, const char *path, const struct stat *status)
{
    (void)context;
    (void)status;
    if (access(path, F_OK) != 0)
        unlink(path);
}

static void add_spare(struct spares *spares, const char *path, time_t used, uint64_t bytes)
{
    struct item item = { .used = used, .bytes = bytes };
    text_copy(item.name, sizeof item.name, basename(path));
    bytes_append(&spares->items, &item, sizeof item);
    spares->bytes += bytes;
}

/* Its status last changed when a folder let go of it. */
static void add_content(void *spares, const char *path, const struct stat *status)
{
    if (status->st_nlink == 1)
        add_spare(spares, path, status->st_ctime, (uint64_t)status->st_blocks * 512);
}

/* One of a content's links is the cache's. */
static void add_share(void *bytes, const char *path, const struct stat *status)
{
    (void)path;
    *(uint64_t *)bytes += (uint64_t)status->st_blocks * 512 / MAX(status->st_nlink - 1, 1U);
}

static void add_deposit(void *spares, const char *path, const struct stat *status)
{
    if (status->st_mtime + DEPOSIT_GRACE_S > time(NULL))
        return;
    uint64_t bytes = 0;
    visit(path, add_share, &bytes);
    add_spare(spares, path, status->st_mtime, bytes);
}

static uint64_t room_for(const struct spares *spares, uint64_t limit_bytes)
{
    struct statvfs disk;
    return statvfs(spares->state_dir, &disk) == 0
               ? MIN(limit_bytes,
                     (spares->bytes + (uint64_t)disk.f_bavail * disk.f_frsize) / SPARE_SHARE)
               : limit_bytes;
}

static size_t count_of(const struct spares *spares)
{
    return spares->items.size / sizeof(struct item);
}

static int by_age(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

static void drop_oldest(struct spares *spares, uint64_t room_bytes, size_t count_max)
{
    struct item *items = (void *)spares->items.data;
    size_t count = count_of(spares), left = count;
    if (count > 0)
        qsort(items, count, sizeof *items, by_age);
    for (size_t i = 0; i < count && (spares->bytes > room_bytes || left > count_max); i++) {
        char path[PATH_MAX];
        depot_path(path, spares->state_dir, spares->part, items[i].name);
        if (unlink(path) == 0 || remove_folder(spares->state_dir, path, DEPOSIT_GRACE_S)) {
            spares->bytes -= items[i].bytes;
            left--;
        }
    }
}

static bool is_own(const struct bytes *node, const json_t *record)
{
    const char *account = fields_get(node, "account");
    return account == NULL || strcmp(account, account_of_user(text_at(record, "user"))) == 0;
}

/* A new object with a key for each id; or NULL if the ring cannot say. */
static json_t *find_needed(const struct bytes *node)
{
    struct ring_client *client;
    json_t *entries = NULL, *record, *id;
    if (ring_connect(fields_get(node, "socket"), &client) == 0)
        ring_registry_list(client, "job/", &entries, NULL);
    ring_close(client);
    json_t *needed = entries != NULL ? must(json_object()) : NULL;
    const char *key, *name;
    json_object_foreach (entries, key, record) {
        if (record_has_ended(record) || !is_own(node, record))
            continue;
        json_t *deposits = json_object_get(record, "deposits");
        json_object_foreach (deposits, name, id)
            json_object_set_new(needed, text_at(deposits, name), json_true());
    }
    json_decref(entries);
    return needed;
}

static void leave_out(struct spares *spares, const json_t *needed)
{
    struct bytes all = spares->items;
    spares->items = (struct bytes){ 0 };
    spares->bytes = 0;
    for (const struct item *item = (void *)all.data; (char *)item < all.data + all.size; item++) {
        if (json_object_get(needed, item->name) == NULL)
            add_spare(spares, item->name, item->used, item->bytes);
    }
    bytes_clear(&all);
}

static void tidy_deposits(const char *state_dir, const struct bytes *node,
                          const struct tidy_limits *limits)
{
    struct spares spares = { state_dir, .part = DEPOT_DEPOSITS };
    visit_part(state_dir, spares.part, add_deposit, &spares);
    json_t *needed = spares.bytes > room_for(&spares, limits->deposit_bytes) ||
                             count_of(&spares) > limits->deposits
                         ? find_needed(node)
                         : NULL;
    if (needed != NULL) {
        leave_out(&spares, needed);
        drop_oldest(&spares, room_for(&spares, limits->deposit_bytes), limits->deposits);
    }
    json_decref(needed);
    bytes_clear(&spares.items);
}

void tidy_within(const struct bytes *node, const struct tidy_limits *limits)
{
    const char *state_dir = fields_get(node, "state");
    visit_part(state_dir, DEPOT_HELD, sweep_folder, (void *)state_dir);
    visit_part(state_dir, DEPOT_WORK, sweep_link, NULL);
    tidy_deposits(state_dir, node, limits);
    struct spares spares = { state_dir, .part = DEPOT_FILES };
    visit_part(state_dir, spares.part, add_content, &spares);
    drop_oldest(&spares, room_for(&spares, limits->content_bytes), limits->contents);
    bytes_clear(&spares.items);
}

/* What cannot be had now is asked for again by the first agent that needs it. */
void tidy_restock(const struct bytes *node)
{
    json_t *needed = find_needed(node);
    struct ring_client *client;
    bool connected = ring_connect(fields_get(node, "socket"), &client) == 0;
    for (void *at = json_object_iter(needed); connected && at != NULL;
         at = json_object_iter_next(needed, at)) {
        struct supply supply = { 0 };
        struct error error;
        deposit_get(client, fields_get(node, "state"), json_object_iter_key(at), &supply, &error);
        supply_clear(&supply);
    }
    ring_close(client);
    json_decref(needed);
}

void tidy_in_need(const struct bytes *node)
{
    tidy_within(node, &(struct tidy_limits){ usual.deposit_bytes, .deposits = usual.deposits });
}

/* The time of the depot's own directory says when that was last done. */
void tidy_after_use(const struct bytes *node, uint64_t bytes)
{
    char depot[PATH_MAX];
    depot_path(depot, fields_get(node, "state"), "", "");
    struct stat status;
    if (stat(depot, &status) < 0 ||
        (bytes < MANY_BYTES && labs(time(NULL) - status.st_mtime) < PERIOD_S))
        return;
    utimensat(AT_FDCWD, depot, NULL, 0);
    tidy_within(node, &usual);
}
