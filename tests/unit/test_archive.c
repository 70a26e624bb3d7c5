/* Unpacking what a node sends for "ringctl fetch". */
#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <unistd.h>

#include "jobs/archive/archive.h"
#include "jobs/protocol/content.h"
#include "lib/base/file.h"
#include "support/scratch.h"

struct member {
    char kind; /* as in "ls -l", or h for a hard link */
    const char *name;
    const char *target;
};

static const struct {
    struct member members[3];
    enum unpack_outcome outcome;
    const char *absent; /* afterwards; if NULL, the last member is there */
    bool is_sweep;
    size_t cut_bytes;
} cases[] = {
    { { { 'd', "a", NULL }, { '-', "a/\xff\n", NULL } }, .outcome = UNPACK_WHOLE },
    { { { 'd', "a", NULL }, { 'l', "a/up", "../b" } }, .outcome = UNPACK_WHOLE },
    { { { 'd', "a", NULL }, { 'l', "a/up", "../b" } },
      .outcome = UNPACK_LACKING,
      "a/up",
      .is_sweep = true },
    { { { 'l', "1.1", "2.1" } }, .outcome = UNPACK_LACKING, "1.1", .is_sweep = true },
    { { { '-', "../out", NULL } }, .outcome = UNPACK_LACKING, "../out" },
    { { { '-', "a/../../out", NULL } }, .outcome = UNPACK_LACKING, "../out" },
    { { { '-', "/proc/self/cwd/../out", NULL } }, .outcome = UNPACK_LACKING, "../out" },
    { { { 'l', "up", ".." }, { '-', "up/out", NULL } }, .outcome = UNPACK_LACKING, "../out" },
    { { { 'l', "./././up", ".." } }, .outcome = UNPACK_LACKING, "up" },
    { { { 'l', "root", "/" } }, .outcome = UNPACK_LACKING, "root" },
    { { { 'l', "here", "." }, { 'l', "up", "here/.." } }, .outcome = UNPACK_LACKING, "up" },
    { { { 'l', "here", "." }, { 'l', "here/up", ".." } }, .outcome = UNPACK_BROKEN, "up" },
    { { { 'd', "a", NULL }, { 'l', "a/up", ".." }, { 'h', "up", "a/up" } },
      .outcome = UNPACK_LACKING,
      "up" },
    { { { 'p', "pipe", NULL } }, .outcome = UNPACK_LACKING, "pipe" },
    { { { '-', "file", NULL } }, .outcome = UNPACK_BROKEN, .cut_bytes = 1 },
};

static unsigned complaints;

static void complain(const char *words)
{
    complaints += words[0] != '\0';
}

static void add_member(struct archive *archive, const struct member *member)
{
    struct archive_entry *entry = archive_entry_new();
    char kind = member->kind;
    archive_entry_set_mode(entry, 04755 | (kind == 'd'   ? AE_IFDIR
                                           : kind == 'l' ? AE_IFLNK
                                           : kind == 'p' ? AE_IFIFO
                                                         : AE_IFREG));
    archive_entry_copy_pathname(entry, member->name);
    if (member->target != NULL)
        (kind == 'h' ? archive_entry_copy_hardlink : archive_entry_copy_symlink)(entry,
                                                                                 member->target);
    ck_assert_int_eq(archive_write_header(archive, entry), ARCHIVE_OK);
    archive_entry_free(entry);
}

static int frames_of(const struct member *members, size_t count, size_t cut_bytes)
{
    static char tar[AGENT_CHUNK_BYTES];
    size_t size;
    struct archive *archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    archive_write_open_memory(archive, tar, sizeof tar, &size);
    for (size_t i = 0; i < count; i++)
        add_member(archive, &members[i]);
    archive_write_free(archive);
    struct bytes frames = { 0 };
    frames_append(&frames, FRAME(AGENT_PACKED, .payload = frames_bytes(tar, size)));
    frames_append(&frames, FRAME(AGENT_READY));
    int fd = memfd_create("frames", 0);
    ck_assert(content_write(fd, frames.data, frames.size - cut_bytes) == 0);
    ck_assert(lseek(fd, 0, SEEK_SET) == 0);
    bytes_clear(&frames);
    return fd;
}

START_TEST(nothing_leads_outside)
{
    const struct member *members = cases[_i].members;
    size_t count = 0;
    while (count < COUNT_OF(cases[_i].members) && members[count].name != NULL)
        count++;
    ck_assert(chdir(scratch_directory()) == 0);
    file_remove_tree("outer");
    ck_assert(file_make_directory("outer/target", 0700) == 0 && chdir("outer/target") == 0);
    int fd = frames_of(members, count, cases[_i].cut_bytes);
    complaints = 0;
    ck_assert_int_eq(unpack_tree(fd, cases[_i].is_sweep, complain), cases[_i].outcome);
    ck_assert((complaints == 0) == (cases[_i].outcome == UNPACK_WHOLE));
    close(fd);
    struct stat status;
    if (cases[_i].absent != NULL)
        ck_assert(lstat(cases[_i].absent, &status) < 0);
    else
        ck_assert(lstat(members[count - 1].name, &status) == 0 && !(status.st_mode & S_ISUID));
    ck_assert(chdir(scratch_directory()) == 0);
    file_remove_tree("outer");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("archive");
    tcase_add_loop_test(scratch_case(suite, "unpack"), nothing_leads_outside, 0, COUNT_OF(cases));
    return suite;
}
