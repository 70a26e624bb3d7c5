/* A sweep's results on disk, whatever a power cut has left there; and its file of lines. */
#include <fcntl.h>
#include <unistd.h>

#include "jobs/agent/results.h"
#include "jobs/protocol/lines.h"
#include "lib/base/text.h"
#include "support/scratch.h"

static char key[32];

static struct log log_called(const char *name)
{
    struct log log = { .site = name, .sockets = scratch_directory(), .limit_bytes = 64 * MIB };
    text_append(log.directory, PATH_MAX, "%s/logs", scratch_directory());
    log_open(&log, false);
    return log;
}

/* A batch of one task. */
static int keep(uint32_t task, const char *output)
{
    struct log log = log_called("batch");
    struct bytes frames = { 0 }, list = { 0 };
    frames_append(&frames, FRAME(AGENT_STDOUT, .payload = frames_text(output)));
    log_append(&log, &frames);
    result_append(&list, &(struct result){ .size = frames.size, .task = task, .batch = task });
    struct error error;
    int result = results_keep(&log, key, list, &error);
    log_remove(&log);
    bytes_clear(&frames);
    bytes_clear(&list);
    return result;
}

static void assert_kept(const char *expected)
{
    struct log log = log_called(key);
    struct bytes list = { 0 };
    struct error found = { "" };
    results_list(&log, 0, &list);
    for (struct result result; result_take(&list, &result);) {
        struct log_cursor cursor = { result.offset, -1, 0 };
        struct bytes frames = { 0 };
        struct frame frame;
        log_read(&log, &cursor, &frames);
        bool there = frames_take_logged(&frames, &frame);
        error_append(&found, "%u=%.*s ", result.task, (int)frame.payload.size,
                     there ? frame.payload.data : "");
        log_cursor_close(&cursor);
        bytes_clear(&frames);
    }
    bytes_clear(&list);
    ck_assert_str_eq(found.text, expected);
}

static const struct {
    const char *folder;
    off_t offset; /* from its end */
    char bytes[60];
    size_t size; /* with none, it is cut off there */
    int result;
    const char *expected;
} damages[] = {
    { "logs", 0, "output that no result names", 27, 0, "1=one 2=two " },
    { "logs", -2, "", 0, 0, "1= 2=two " },
    { "results", 0, "torn", 4, 0, "1=one 2=two " },
    { "results", 0, "", 60, 0, "1=one 2=two " },
    { "results", -1, "", 0, 0, "2=two " },
    { "results", -RESULT_BYTES + 8, "", 8, 0, "2=two " },
    { "results", -RESULT_BYTES - 1, "9", 1, -1, "" },
};

START_TEST(the_next_batch_is_kept_whole_after_a_torn_one)
{
    snprintf(key, sizeof key, "%d-0", _i + 1);
    ck_assert_int_eq(keep(1, "one"), 0);
    char path[PATH_MAX] = "";
    text_append(path, sizeof path, "%s/%s/%s.0", scratch_directory(), damages[_i].folder, key);
    int fd = open(path, O_WRONLY);
    off_t at = lseek(fd, damages[_i].offset, SEEK_END);
    ck_assert_int_eq(damages[_i].size > 0 ? write(fd, damages[_i].bytes, damages[_i].size)
                                          : ftruncate(fd, at),
                     damages[_i].size);
    close(fd);
    ck_assert_int_eq(keep(2, "two"), damages[_i].result);
    assert_kept(damages[_i].expected);
}
END_TEST

static int pack(const char *text, size_t size, uint64_t *count, struct error *error)
{
    FILE *in = fmemopen((char *)text, size, "r");
    int fd = lines_pack(in, "F", count, error);
    fclose(in);
    return fd;
}

START_TEST(a_line_may_be_as_long_as_the_limit_and_no_longer)
{
    static char text[LINES_LENGTH_MAX + 6] = "\xef\xbb\xbf";
    memset(text + 3, 'x', LINES_LENGTH_MAX);
    text_append(text, sizeof text, "\r\n");
    uint64_t count;
    struct error error;
    int fd = pack(text, strlen(text), &count, &error);
    char *line = lines_get(fd, 0);
    ck_assert_uint_eq(count, 1);
    ck_assert_uint_eq(strlen(line), LINES_LENGTH_MAX);
    ck_assert_ptr_null(lines_get(fd, 1));
    free(line);
    close(fd);
    text[2] = '\n';
    text[LINES_LENGTH_MAX + 3] = 'x';
    ck_assert_int_eq(pack(text, strlen(text), &count, &error), -1);
    ck_assert_contains(error.text, "F:2: it is longer than 64 KiB");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("results");
    TCase *all = scratch_case(suite, "results");
    tcase_add_loop_test(all, the_next_batch_is_kept_whole_after_a_torn_one, 0, COUNT_OF(damages));
    tcase_add_test(all, a_line_may_be_as_long_as_the_limit_and_no_longer);
    return suite;
}
