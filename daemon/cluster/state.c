/* The state file. It is JSON: {"format": 1, "checksum": HEX, "state": {...}}, where the checksum is
 * the BLAKE2b-128 of "state" in compact form with sorted keys. */
#include "daemon/cluster/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <unistd.h>

#include "daemon/core/membership/view_codec.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/writer.h"

#define STATE_FILE_MAX (4 * MIB)
#define STATE_ROOM_MIN (512 * KIB)

enum {
    ROOM_FACTOR = 4, /* for an accepted view beside the present one, and with twice the nodes */
    CHECKSUM_BYTES = 16,
    CHECKSUM_TEXT_SIZE = 2 * CHECKSUM_BYTES + 1,
};

static const char *path_in(char path[PATH_MAX], const char *directory, const char *name)
{
    path[0] = '\0';
    text_append(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

int state_lock(const char *directory, struct error *error)
{
    char path[PATH_MAX];
    int fd = -1;
    if (file_make_directory(directory, 0700) == 0)
        fd = open(path_in(path, directory, "lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(error,
                         "cannot use the state directory %s: %s; choose another with --state-dir",
                         directory, strerror(errno));
    struct flock lock = { .l_type = F_WRLCK };
    if (fcntl(fd, F_SETLK, &lock) == 0)
        return 0;
    fcntl(fd, F_GETLK, &lock);
    close(fd);
    return error_set(
        error,
        "the state directory %s is in use by another ringd (process %d); stop that one, "
        "or give this one its own --state-dir",
        directory, (int)lock.l_pid);
}

static void checksum(const char *canonical, size_t size, char text[CHECKSUM_TEXT_SIZE])
{
    unsigned char hash[CHECKSUM_BYTES];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)canonical, size, NULL, 0);
    sodium_bin2hex(text, CHECKSUM_TEXT_SIZE, hash, sizeof hash);
}

static bool read_view(json_t *state, const char *field, struct view **view)
{
    json_t *json = json_object_get(state, field);
    *view = json ? codec_read_view(json, NULL) : NULL;
    return *view || !json;
}

static bool read_fields(json_t *state, struct identity *identity, struct saved_state *saved)
{
    identity->id = unsigned_at(state, "id");
    identity->incarnation = unsigned_at(state, "incarnation");
    identity->departed = json_is_true(json_object_get(state, "departed"));
    identity->joining = json_is_true(json_object_get(state, "joining"));
    saved->promised = unsigned_at(state, "promised");
    saved->accepted_ballot = unsigned_at(state, "accepted_ballot");
    return identity->id != 0 &&
           text_copy(identity->name, sizeof identity->name, text_at(state, "name")) &&
           node_name_valid(identity->name) && read_view(state, "view", &saved->view) &&
           read_view(state, "accepted", &saved->accepted);
}

int state_parse(const char *text, size_t size, struct identity *identity, struct saved_state *saved,
                struct error *error)
{
    *identity = (struct identity){ 0 };
    *saved = (struct saved_state){ 0 };
    json_t *file = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    json_t *state = json_object_get(file, "state");
    uint64_t format = unsigned_at(file, "format");
    char expected[CHECKSUM_TEXT_SIZE] = "";
    if (json_is_object(state)) {
        char *canonical = must(json_dumps(state, JSON_COMPACT | JSON_SORT_KEYS));
        checksum(canonical, strlen(canonical), expected);
        free(canonical);
    }

    int result = 0;
    if (format > STATE_FORMAT)
        result =
            error_set(error, "it has format %ju, from a newer ringd than this; install that one",
                      (uintmax_t)format);
    else if (format == 0 || strcmp(expected, text_at(file, "checksum")) != 0 ||
             !read_fields(state, identity, saved))
        result =
            error_set(error, "it is damaged. To replace this node, run \"ringctl evict\" for it on "
                             "a member, delete the file, and start with --join");
    json_decref(file);
    if (result != 0)
        saved_state_clear(saved);
    return result;
}

int state_load(const char *directory, struct identity *identity, struct saved_state *saved,
               struct error *error)
{
    *identity = (struct identity){ 0 };
    *saved = (struct saved_state){ 0 };
    char path[PATH_MAX];
    size_t size;
    char *text = file_read(path_in(path, directory, "state.json"), STATE_FILE_MAX, &size, NULL);
    if (!text && errno == ENOENT)
        return 0;
    int result = text ? state_parse(text, size, identity, saved, error)
                      : error_set(error, "%s", strerror(errno));
    free(text);
    return result == 0 ? 0 : error_wrap(error, "cannot use the state file %s", path);
}

static void write_truth(struct bytes *text, const char *field, bool truth)
{
    const char *word = truth ? "true" : "false";
    writer_raw(text, field, word, strlen(word));
}

/* In order of the fields' names, so that the text is the checksum's own. */
static void write_fields(struct bytes *text, const struct identity *identity,
                         const struct saved_state *saved)
{
    writer_open(text, NULL, '{');
    if (saved->accepted)
        codec_write_view(text, "accepted", saved->accepted, NULL);
    writer_integer(text, "accepted_ballot", (int64_t)saved->accepted_ballot);
    write_truth(text, "departed", identity->departed);
    writer_integer(text, "id", (int64_t)identity->id);
    writer_integer(text, "incarnation", (int64_t)identity->incarnation);
    if (identity->joining)
        write_truth(text, "joining", true);
    writer_string(text, "name", identity->name);
    writer_integer(text, "promised", (int64_t)saved->promised);
    if (saved->view)
        codec_write_view(text, "view", saved->view, NULL);
    writer_close(text, '}');
}

char *state_format(const struct identity *identity, const struct saved_state *saved)
{
    struct bytes state = { 0 }, file = { 0 };
    write_fields(&state, identity, saved);
    char sum[CHECKSUM_TEXT_SIZE];
    checksum(state.data, state.size, sum);
    writer_open(&file, NULL, '{');
    writer_integer(&file, "format", STATE_FORMAT);
    writer_string(&file, "checksum", sum);
    writer_raw(&file, "state", state.data, state.size);
    writer_close(&file, '}');
    bytes_append(&file, "", 1);
    bytes_clear(&state);
    return file.data;
}

int state_write(const char *directory, const char *text, struct error *error)
{
    char path[PATH_MAX];
    size_t size = strlen(text), room = MAX(ROOM_FACTOR * size, STATE_ROOM_MIN);
    if (file_swap(path_in(path, directory, "state.json"), text, size, room) == 0)
        return 0;
    int failure = errno;
    error_set(error, "cannot save the state file %s: %s; the old one is intact", path,
              strerror(failure));
    errno = failure;
    return -1;
}

int state_save(const char *directory, const struct identity *identity,
               const struct saved_state *saved, struct error *error)
{
    char *text = state_format(identity, saved);
    int result = state_write(directory, text, error);
    free(text);
    return result;
}
