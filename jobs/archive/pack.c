/* Packing a work directory. */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <unistd.h>

#include "jobs/archive/archive.h"
#include "jobs/protocol/content.h"
#include "lib/base/alloc.h"
#include "lib/base/error.h"
#include "lib/base/util.h"

struct packer {
    int to;
    bool broken;
    struct archive *archive;
};

static void send_frame(struct packer *packer, enum agent_frame type, struct bytes payload)
{
    struct bytes frame = { 0 };
    frames_append(&frame, FRAME(type, .payload = payload));
    packer->broken = packer->broken || content_write(packer->to, frame.data, frame.size) < 0;
    bytes_clear(&frame);
}

static la_ssize_t on_block(struct archive *archive, void *context, const void *data, size_t size)
{
    (void)archive;
    struct packer *packer = context;
    send_frame(packer, AGENT_PACKED, frames_bytes(data, size));
    return packer->broken ? -1 : (la_ssize_t)size;
}

static void note(struct packer *packer, const FTSENT *found, const char *what, const char *cause)
{
    struct error words;
    error_set(&words, "%.800s %s: %s", found->fts_path + strlen("./"), what, cause);
    send_frame(packer, AGENT_NOTE, frames_text(words.text));
}

static void pack_content(struct packer *packer, const FTSENT *found, int fd)
{
    char data[AGENT_CHUNK_BYTES];
    for (off_t left = found->fts_statp->st_size; left > 0 && !packer->broken;) {
        ssize_t size = read(fd, data, MIN(sizeof data, (size_t)left));
        if (size <= 0) {
            note(packer, found, "ends in zeros",
                 size < 0 ? strerror(errno) : "it shrank meanwhile");
            return;
        }
        packer->broken |= archive_write_data(packer->archive, data, (size_t)size) < 0;
        left -= size;
    }
}

static void pack_entry(struct packer *packer, const FTSENT *found)
{
    char target[PATH_MAX] = "";
    mode_t mode = found->fts_statp->st_mode;
    int fd = S_ISREG(mode) ? open(found->fts_accpath, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) : -1;
    if ((S_ISREG(mode) && fd < 0) ||
        (S_ISLNK(mode) && readlink(found->fts_accpath, target, sizeof target - 1) < 0)) {
        note(packer, found, "is left out", strerror(errno));
        return;
    }
    struct archive_entry *entry = must(archive_entry_new());
    archive_entry_copy_stat(entry, found->fts_statp);
    archive_entry_copy_pathname(entry, found->fts_path + strlen("./"));
    if (S_ISLNK(mode))
        archive_entry_copy_symlink(entry, target);
    if (archive_write_header(packer->archive, entry) < ARCHIVE_WARN)
        note(packer, found, "is left out", archive_error_string(packer->archive));
    else if (fd >= 0)
        pack_content(packer, found, fd);
    archive_entry_free(entry);
    if (fd >= 0)
        close(fd);
}

static void visit(struct packer *packer, const FTSENT *found)
{
    int kind = found->fts_info;
    if (kind == FTS_D || kind == FTS_F || kind == FTS_SL)
        pack_entry(packer, found);
    else if (kind != FTS_DP)
        note(packer, found, "is left out",
             found->fts_errno != 0 ? strerror(found->fts_errno) : "it is a pipe, socket or device");
}

bool pack_tree(int to, bool is_sweep)
{
    struct packer packer = { to, .archive = must(archive_write_new()) };
    archive_write_set_format_gnutar(packer.archive); /* which takes names as bytes */
    archive_write_set_bytes_per_block(packer.archive, AGENT_CHUNK_BYTES);
    archive_write_set_bytes_in_last_block(packer.archive, 1);
    archive_write_open(packer.archive, &packer, NULL, on_block, NULL);
    char here[] = ".";
    FTS *tree = must(fts_open((char *[]){ here, NULL }, FTS_PHYSICAL, NULL));
    for (FTSENT *found; !packer.broken && (found = fts_read(tree)) != NULL;) {
        if (is_sweep && found->fts_level == 1 && strncmp(found->fts_name, "batch-", 6) == 0)
            fts_set(tree, found, FTS_SKIP);
        else if (found->fts_level > 0)
            visit(&packer, found);
    }
    packer.broken |= errno != 0; /* which fts_read() clears at the end */
    fts_close(tree);
    packer.broken |= archive_write_free(packer.archive) != ARCHIVE_OK;
    send_frame(&packer, AGENT_READY, frames_text(""));
    return !packer.broken;
}
