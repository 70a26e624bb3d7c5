/* When a checkpoint file counts as complete, or as removed. */
#include <fcntl.h>
#include <unistd.h>

#include "jobs/agent/lookout.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "support/scratch.h"

enum {
    PATIENCE_MS = 1000,
    DEADLINE_MS = 10000,
};

static sd_event *loop;
static struct lookout lookout;

static void hear_of_change(void)
{
    uint64_t before = lookout.events, deadline_ms = clock_deadline_ms(DEADLINE_MS);
    while (lookout.events == before) {
        ck_assert_msg(clock_left_ms(deadline_ms) > 0, "the change went unseen");
        lookout_step(&lookout, clock_now_ms());
        ck_assert_int_ge(sd_event_run(loop, 1000), 0);
    }
}

static int write_part(int flags)
{
    int fd = open("state", O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600);
    ck_assert_int_eq(write(fd, "part", 4), 4);
    return fd;
}

static bool is_complete_at(uint64_t now_ms)
{
    uint64_t due_ms = UINT64_MAX;
    json_t *gathered = lookout_gather(&lookout, now_ms, &due_ms);
    bool is_complete = json_object_get(gathered, "state") != NULL;
    json_decref(gathered);
    return is_complete;
}

/* Each is written twice, with the lookout's patience in between. */
static const struct {
    const char *name;
    bool stays_open;
    int flags; /* of the second writer */
    bool counts_at_once;
} files[] = {
    { "one slow writer", true, 0, false },
    { "writers that add to it in turn", false, O_APPEND, false },
    { "written anew again and again", false, O_TRUNC, true },
};

static void begin_watching(void)
{
    ck_assert_int_eq(chdir(scratch_directory()), 0);
    ck_assert_int_ge(sd_event_new(&loop), 0);
    struct bytes setup = { 0 };
    struct error error;
    fields_add(&setup, "checkpoint=state");
    ck_assert_int_eq(lookout_open(&lookout, loop, &setup, &error), 0);
    bytes_clear(&setup);
}

static void end_watching(void)
{
    lookout_close(&lookout);
    sd_event_unref(loop);
}

START_TEST(only_a_file_that_is_written_anew_need_not_be_left_alone)
{
    begin_watching();
    int fd = write_part(O_TRUNC);
    if (!files[_i].stays_open)
        close(fd);
    hear_of_change();
    for (uint64_t end_ms = clock_deadline_ms(PATIENCE_MS); clock_left_ms(end_ms) > 0;)
        usleep(10000);
    uint64_t closed_ms = clock_now_ms();
    close(files[_i].stays_open ? fd : write_part(files[_i].flags));
    hear_of_change();

    ck_assert_msg(is_complete_at(closed_ms) == files[_i].counts_at_once, "%s", files[_i].name);
    ck_assert(is_complete_at(clock_now_ms() + PATIENCE_MS));
    end_watching();
}
END_TEST

static void make_folder(const char *first, const char *second)
{
    ck_assert_int_eq(mkdir("state", 0700), 0);
    ck_assert_int_eq(file_replace(first, "", 0), 0);
    ck_assert_int_eq(file_replace(second, "", 0), 0);
    lookout_step(&lookout, lookout.look_ms);
}

START_TEST(emptying_a_replaced_folder_removes_only_what_the_new_one_lacks)
{
    begin_watching();
    make_folder("state/both", "state/first");
    ck_assert_int_eq(rename("state", "old"), 0);
    make_folder("state/both", "state/second");
    file_remove_tree("old");
    hear_of_change();
    ck_assert(!lookout_is_removal(json_object_get(lookout.changes, "state/both")));
    ck_assert(lookout_is_removal(json_object_get(lookout.changes, "state/first")));
    file_remove_tree("state");
    end_watching();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lookout");
    TCase *cases = scratch_case(suite, "lookout");
    tcase_add_test(cases, emptying_a_replaced_folder_removes_only_what_the_new_one_lacks);
    tcase_add_loop_test(cases, only_a_file_that_is_written_anew_need_not_be_left_alone, 0,
                        COUNT_OF(files));
    return suite;
}
