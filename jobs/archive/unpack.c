/* Unpacking what another node has sent, which is not trusted. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "jobs/archive/archive.h"
#include "jobs/protocol/shipment.h"
#include "lib/base/alloc.h"
#include "lib/base/frame.h"
#include "lib/base/util.h"

enum {
    NAME_BYTES_MAX = 2048,
    DEPTH_MAX = 128,
};

struct unpacker {
    int from;
    void (*complain)(const char *words);
    struct bytes queue;
    bool ended; /* with AGENT_READY */
    bool lacking;
    struct error trouble; /* that has broken it off, or "" */
};

static bool next_frame(struct unpacker *unpacker, struct frame *frame)
{
    struct bytes body, *queue = &unpacker->queue;
    enum frame_state state;
    while ((state = frame_take(queue, AGENT_HEADER_BYTES + AGENT_CHUNK_BYTES, &body)) ==
           FRAME_PARTIAL) {
        struct pollfd input = { unpacker->from, .events = POLLIN };
        if (poll(&input, 1, SHIPMENT_SILENCE_MS) <= 0)
            return error_set(&unpacker->trouble,
                             "it does not answer; see whether its disk has stalled") == 0;
        ssize_t size = read(input.fd, bytes_reserve(queue, AGENT_CHUNK_BYTES), AGENT_CHUNK_BYTES);
        if (size <= 0)
            break;
        queue->size += (size_t)size;
    }
    return (state == FRAME_WHOLE && frames_parse(body.data, body.size, frame)) ||
           error_set(&unpacker->trouble,
                     "the connection to it broke; see \"ringctl status\", and its log") == 0;
}

static la_ssize_t on_hunger(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct unpacker *unpacker = context;
    struct frame frame = { 0 };
    struct error words;
    while (!unpacker->ended) {
        if (!next_frame(unpacker, &frame))
            return -1;
        *data = frame.payload.data;
        if (frame.type == AGENT_PACKED && frame.payload.size > 0)
            return (la_ssize_t)frame.payload.size;
        unpacker->ended = frame.type == AGENT_READY;
        if (frame.type != AGENT_NOTE)
            continue;
        error_set(&words, "%.*s", (int)frame.payload.size, frame.payload.data);
        unpacker->complain(words.text);
        unpacker->lacking = true;
    }
    return 0;
}

/* How far a relative path goes down, or -1 if it has a part "..". */
static int descent_of(const char *path)
{
    int depth = 0;
    while (*(path += strspn(path, "/")) != '\0') {
        size_t length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0)
            return -1;
        depth += length != 1 || path[0] != '.';
        path += length;
    }
    return depth;
}

/* A link may go up only at first, where each step leaves a real directory. After that it goes down,
 * or through other links that have passed this test. */
static bool stays_inside(const char *target, int directories)
{
    while (strncmp(target, "..", 2) == 0 && (target[2] == '/' || target[2] == '\0')) {
        target += target[2] == '/' ? 3 : 2;
        directories--;
    }
    return directories >= 0 && target[0] != '/' && descent_of(target) >= 0;
}

/* Why an entry is left out, or NULL. */
static const char *judge(struct archive_entry *entry, bool is_sweep)
{
    const char *name = archive_entry_pathname(entry), *target = archive_entry_symlink(entry);
    mode_t kind = archive_entry_filetype(entry);
    int depth = name != NULL && name[0] != '/' ? descent_of(name) : -1;
    if (depth <= 0)
        return "its name leads outside the target";
    if (depth > DEPTH_MAX || strlen(name) > NAME_BYTES_MAX)
        return "its name is too long; have the job pack it into an archive";
    if (archive_entry_hardlink(entry) != NULL || (target != NULL) != (kind == AE_IFLNK) ||
        (kind != AE_IFREG && kind != AE_IFDIR && kind != AE_IFLNK))
        return "it is not a file, a directory or a symbolic link";
    if (target != NULL && !stays_inside(target, depth - 1 - is_sweep))
        return "it is a link that may lead outside the target; have the job copy the file instead";
    return NULL;
}

static const char *words_of(struct archive *archive)
{
    const char *words = archive_error_string(archive);
    return archive_errno(archive) > 0 && archive_errno(archive) != EILSEQ
               ? strerror(archive_errno(archive))
           : words != NULL ? words
                           : "it is malformed";
}

static void unpack_entry(struct unpacker *unpacker, struct archive *in, struct archive *out,
                         struct archive_entry *entry, bool is_sweep)
{
    const char *name = archive_entry_pathname(entry), *flaw = judge(entry, is_sweep);
    struct error words;
    if (flaw != NULL) {
        error_set(&words, "%.800s is left out: %s", name != NULL ? name : "a file", flaw);
        unpacker->complain(words.text);
        unpacker->lacking = true;
        return;
    }
    mode_t least = archive_entry_filetype(entry) == AE_IFDIR ? S_IRWXU : S_IRUSR;
    archive_entry_set_perm(entry, (archive_entry_perm(entry) & ACCESSPERMS) | least);
    error_set(&words, "cannot write %.800s here", name);
    if (archive_read_extract2(in, entry, out) != ARCHIVE_OK && unpacker->trouble.text[0] == '\0')
        error_set(&unpacker->trouble, "%s: %s%s", words.text, words_of(in),
                  archive_errno(in) == ENOSPC ? "; make room, or choose another directory" : "");
}

enum unpack_outcome unpack_tree(int from, bool is_sweep, void (*complain)(const char *words))
{
    struct unpacker unpacker = { from, .complain = complain };
    struct archive *in = must(archive_read_new()), *out = must(archive_write_disk_new());
    archive_read_support_format_tar(in);
    archive_read_support_format_empty(in);
    archive_write_disk_set_options(
        out, ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_NO_OVERWRITE | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                 ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
    struct archive_entry *entry;
    int result = archive_read_open(in, &unpacker, NULL, on_hunger, NULL);
    while (result == ARCHIVE_OK && unpacker.trouble.text[0] == '\0' &&
           (result = archive_read_next_header(in, &entry)) == ARCHIVE_OK)
        unpack_entry(&unpacker, in, out, entry, is_sweep);
    if (result != ARCHIVE_EOF && unpacker.trouble.text[0] == '\0')
        error_set(&unpacker.trouble, "cannot unpack what it sent: %s", words_of(in));
    for (const void *rest; unpacker.trouble.text[0] == '\0' && on_hunger(in, &unpacker, &rest) > 0;)
        continue;
    archive_write_free(out);
    archive_read_free(in);
    bytes_clear(&unpacker.queue);
    if (unpacker.trouble.text[0] == '\0')
        return unpacker.lacking ? UNPACK_LACKING : UNPACK_WHOLE;
    complain(unpacker.trouble.text);
    return UNPACK_BROKEN;
}
