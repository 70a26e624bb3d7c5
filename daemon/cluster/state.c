/* The state file. It is JSON: {"format": 1, "checksum": HEX, "state": {...}}, where the checksum is
 * the BLAKE2b-128 of "state" in compact form with sorted keys. */
#include "daemon/cluster/state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <unistd.h>

#include "daemon/core/membership/codec.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/object.h"
#include "lib/base/text.h"

#define STATE_FILE_MAX (4 * MIB)
#define STATE_ROOM (512 * KIB) /* for two views of NODES_MAX nodes */

enum {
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

static void checksum(const json_t *state, char text[CHECKSUM_TEXT_SIZE])
{
    char *canonical = must(json_dumps(state, JSON_COMPACT | JSON_SORT_KEYS));
    unsigned char hash[CHECKSUM_BYTES];
    crypto_generichash(hash, sizeof hash, (unsigned char *)canonical, strlen(canonical), NULL, 0);
    sodium_bin2hex(text, CHECKSUM_TEXT_SIZE, hash, sizeof hash);
    free(canonical);
}

static bool read_view(json_t *state, const char *field, struct view **view)
{
    json_t *json = json_object_get(state, field);
    *view = json ? codec_to_view(json) : NULL;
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
    if (json_is_object(state))
        checksum(state, expected);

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

char *state_format(const struct identity *identity, const struct saved_state *saved)
{
    json_t *state = must(json_pack("{s:I, s:s, s:I, s:b, s:I, s:I, s:o*, s:o*}", "id", identity->id,
                                   "name", identity->name, "incarnation", identity->incarnation,
                                   "departed", identity->departed, "promised", saved->promised,
                                   "accepted_ballot", saved->accepted_ballot, "view",
                                   saved->view ? codec_from_view(saved->view) : NULL, "accepted",
                                   saved->accepted ? codec_from_view(saved->accepted) : NULL));
    if (identity->joining)
        json_object_set_new(state, "joining", json_true());
    char sum[CHECKSUM_TEXT_SIZE];
    checksum(state, sum);
    json_t *file =
        json_pack("{s:i, s:s, s:o}", "format", STATE_FORMAT, "checksum", sum, "state", state);
    char *text = must(json_dumps(file, JSON_INDENT(1)));
    json_decref(file);
    return text;
}

int state_write(const char *directory, const char *text, struct error *error)
{
    char path[PATH_MAX];
    if (file_swap(path_in(path, directory, "state.json"), text, strlen(text), STATE_ROOM) == 0)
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
