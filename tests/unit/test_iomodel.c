/* ROMIO's arithmetic: aggregators, the two-phase decision, domains, views and the record. */
#include <stdlib.h>
#include <string.h>

#include "io/model/aggregators.h"
#include "io/model/record.h"
#include "io/model/stored.h"
#include "io/model/view.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "support/suite.h"

static const char *const six_hosts[] = { "a", "b", "a", "b", "a", "ab" };

static const struct {
    const char *list;
    int limit;
    const char *expected;
} choices[] = {
    { "*:1", 6, "0 1 5 " },
    { "*", 6, "0 1 5 " },
    { "*:2", 6, "0 2 1 3 5 " },
    { "*:2", 2, "0 2 " },
    { "*:*", 4, "0 1 2 3 " },
    { "*:*,", 6, "0 2 4 1 3 5 " },
    { "b:2,*:1", 6, "1 3 0 5 " },
    { "a:0,*:*", 6, "1 3 5 " },
    { "a,a", 6, "0 " },
    { "a:x,b", 6, "0 1 " },
    { "*:0,a", 6, "" },
    { "nobody", 6, "" },
    { "b,*a,a", 6, "1 " },
    { "a:", 6, "" },
    { "", 6, "" },
};

START_TEST(cb_config_list_chooses_by_host)
{
    int chosen[6];
    char text[32] = "";
    int count = io_aggregators_choose(choices[_i].list, six_hosts, 6, choices[_i].limit, chosen);
    for (int i = 0; i < count; i++)
        text_append(text, sizeof text, "%d ", chosen[i]);
    ck_assert_str_eq(text, choices[_i].expected);
}
END_TEST

START_TEST(a_list_cut_inside_a_number_is_completed)
{
    enum {
        RANKS = 300
    };
    const char *hosts[RANKS];
    int listed[RANKS];
    char hint[1024] = "";
    for (int rank = 0; rank < RANKS; rank++) {
        hosts[rank] = "a";
        text_append(hint, sizeof hint, "%d ", rank);
    }
    ck_assert_str_eq(hint + 1018, "282 2");
    ck_assert_int_eq(io_aggregators_parse(hint, RANKS, RANKS, listed), 283);
    ck_assert(io_aggregators_complete("*:*", hosts, RANKS, 283, RANKS, listed));
    for (int rank = 0; rank < RANKS; rank++)
        ck_assert_int_eq(listed[rank], rank);

    ck_assert(!io_aggregators_complete("*:1", hosts, RANKS, 283, RANKS, listed));
    listed[7] = 8;
    ck_assert(!io_aggregators_complete("*:*", hosts, RANKS, 283, RANKS, listed));
}
END_TEST

static const struct {
    enum io_mode mode;
    enum io_outcome expected;
    struct io_request requests[2];
} decisions[] = {
    { IO_AUTOMATIC, IO_NOT_INTERLEAVED, { { 0, 99, 100 }, { 100, 199, 100 } } },
    { IO_AUTOMATIC, IO_NOT_INTERLEAVED, { { 0, 99, 100 }, { 99, 199, 101 } } },
    { IO_AUTOMATIC, IO_INTERLEAVED, { { 100, 199, 100 }, { 0, 99, 100 } } },
    { IO_AUTOMATIC, IO_NOT_INTERLEAVED, { { 100, 199, 100 }, { 0, -1, 0 } } },
    { IO_AUTOMATIC, IO_INTERLEAVED, { { 100, 199, 100 }, { 0, 0, 0 } } },
    { IO_ENABLE, IO_ENABLED, { { 0, 99, 100 }, { 100, 199, 100 } } },
    { IO_DISABLE, IO_DISABLED, { { 0, 99, 50 }, { 1, 100, 50 } } },
    { IO_ENABLE, IO_FAILED, { { 0, 0, IO_REQUEST_UNKNOWN }, { 0, 0, IO_REQUEST_FAILED } } },
    { IO_ENABLE, IO_NOT_RECORDED, { { 0, 99, 100 }, { 0, 0, IO_REQUEST_UNKNOWN } } },
};

START_TEST(two_phase_needs_interleaving_or_a_hint)
{
    struct io_rules rules = { .modelled = true, .mode[IO_READ] = decisions[_i].mode };
    ck_assert_int_eq(io_decide(&rules, IO_READ, decisions[_i].requests, 2), decisions[_i].expected);
}
END_TEST

static const struct {
    const char *driver, *realms;
    bool modelled;
} drivers[] = {
    { "UFS: Generic ROMIO driver", "disable", true },
    { "NFS:", "DISABLE", true },
    { "LUSTRE:", "disable", false },
    { "GPFS: IBM Spectrum Scale", "disable", false },
    { "UFS:", "enable", false },
    { "UFS:", "automatic", false },
    { NULL, "disable", false },
};

START_TEST(only_the_generic_algorithm_is_modelled)
{
    json_t *hints = json_pack("{s:s, s:s*, s:s}", "cb_nodes", "2", "romio_filesystem_type",
                              drivers[_i].driver, "romio_cb_pfr", drivers[_i].realms);
    ck_assert_int_eq(io_rules_from_hints(io_json_hint, hints).modelled, drivers[_i].modelled);
    json_decref(hints);
}
END_TEST

/* Two bytes in every five, three times over, in a filetype of 100 bytes that starts at 1000. */
static struct io_view *comb(void)
{
    struct io_view *view = io_view_create();
    struct io_shape *tooth = io_shape_create(view, 1);
    struct io_shape *teeth = io_shape_create(view, 1);
    io_shape_add_bytes(tooth, 0, 2);
    io_shape_add_copies(teeth, 10, 3, 5, tooth);
    io_view_set(view, 1000, teeth, 100);
    return view;
}

START_TEST(a_request_runs_from_its_first_byte_to_its_last)
{
    struct io_view *view = comb();
    struct io_request request = io_view_request(view, 3, 9);
    ck_assert(request.start == 1016 && request.end == 1121 && request.bytes == 9);
    request = io_view_request(view, 6, 0);
    ck_assert(request.start == 1110 && request.end == 0 && request.bytes == 0);
    ck_assert_int_eq(io_view_request(view, IO_OFFSET_MAX / 2, 1).bytes, IO_REQUEST_UNKNOWN);
    ck_assert_int_eq(io_view_request(view, INT64_MAX, 1).bytes, IO_REQUEST_UNKNOWN);
    io_view_release(view);
}
END_TEST

/* Would take hours if the blocks were visited one by one. */
START_TEST(a_trillion_blocks_are_counted_at_once)
{
    const int64_t tiles = INT64_C(1000000000000);
    struct io_view *view = comb();
    struct io_request request = io_view_request(view, 0, 6 * tiles);
    struct io_division division = io_divide(&(struct io_rules){ .aggregators = 2 }, &request, 1);
    struct io_load loads[2] = { 0 };
    io_view_spread(view, 0, 6 * tiles, &division, loads);
    ck_assert(loads[0].bytes == 3 * tiles && loads[1].bytes == 3 * tiles);
    ck_assert(loads[0].first == 1010 && loads[0].last == 1021 + (tiles / 2 - 1) * 100);
    ck_assert(loads[1].first == 1010 + tiles / 2 * 100 && loads[1].last == request.end);
    io_view_release(view);
}
END_TEST

START_TEST(a_byte_read_twice_counts_twice)
{
    struct io_view *view = io_view_create();
    struct io_shape *shape = io_shape_create(view, 2);
    io_shape_add_bytes(shape, 0, 60);
    io_shape_add_bytes(shape, 40, 60);
    io_view_set(view, 0, shape, 100);
    struct io_request request = io_view_request(view, 0, 120);
    struct io_division division = io_divide(&(struct io_rules){ .aggregators = 2 }, &request, 1);
    struct io_load loads[2] = { 0 };
    io_view_spread(view, 0, 120, &division, loads);
    ck_assert(loads[0].bytes == 60 && loads[0].first == 0 && loads[0].last == 49);
    ck_assert(loads[1].bytes == 60 && loads[1].first == 50 && loads[1].last == 99);
    io_view_release(view);
}
END_TEST

START_TEST(an_enormous_filetype_is_refused)
{
    struct io_view *view = io_view_create();
    ck_assert_ptr_null(io_shape_create(view, IO_VIEW_MEMORY_MAX / 8));
    ck_assert_ptr_null(io_shape_create(view, SIZE_MAX));
    io_view_release(view);
}
END_TEST

START_TEST(a_million_calls_fold_into_totals)
{
    struct io_record *record = io_record_create(&(struct io_opening){
        "f", 2, six_hosts, six_hosts, NULL, NULL, 1, (const int[]){ 1 }, IO_SOURCE_MPI, 0 });
    const struct io_request requests[] = { { 0, 2, 2 }, { 1, 3, 2 } };
    struct io_division division = io_divide(&(struct io_rules){ .aggregators = 1 }, requests, 2);
    struct io_call call = { "f",      IO_WRITE,  IO_INTERLEAVED,
                            requests, &division, &(struct io_load){ 4, 0, 3 },
                            NULL };
    for (int i = 0; i < 1000000; i++)
        io_record_call(record, &call);
    json_t *file = io_record_json(record);
    io_stored_expand(file);
    ck_assert_uint_eq(json_array_size(json_object_get(file, "calls")), IO_RECORD_CALLS_MAX);
    ck_assert_int_eq(number_at(file, "folded_calls"), 1000000 - IO_RECORD_CALLS_MAX);
    ck_assert_int_eq(number_at(json_array_get(json_object_get(file, "totals"), 0), "bytes"),
                     4000000);
    ck_assert_int_eq(number_at(json_array_get(json_object_get(file, "aggregators"), 0), "calls"),
                     1000000);
    json_decref(file);
    io_record_destroy(record);
}
END_TEST

START_TEST(wide_calls_fold_sooner)
{
    enum {
        RANKS = 1000
    };
    static const char *hosts[RANKS];
    static struct io_request requests[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        hosts[rank] = "a";
        requests[rank] = (struct io_request){ rank, rank, 1 };
    }
    struct io_record *record = io_record_create(&(struct io_opening){
        "f", RANKS, hosts, hosts, NULL, NULL, 1, (const int[]){ 0 }, IO_SOURCE_MPI, 0 });
    for (int i = 0; i < 10; i++)
        io_record_call(record,
                       &(struct io_call){ "f", IO_READ, IO_DISABLED, requests, NULL, NULL, NULL });
    json_t *file = io_record_json(record);
    io_stored_expand(file);
    ck_assert_uint_eq(json_array_size(json_object_get(file, "calls")), 3);
    ck_assert_int_eq(number_at(file, "folded_calls"), 7);
    json_decref(file);
    io_record_destroy(record);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("iomodel");
    TCase *tests = tcase_create("iomodel");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, cb_config_list_chooses_by_host, 0, COUNT_OF(choices));
    tcase_add_test(tests, a_list_cut_inside_a_number_is_completed);
    tcase_add_loop_test(tests, two_phase_needs_interleaving_or_a_hint, 0, COUNT_OF(decisions));
    tcase_add_loop_test(tests, only_the_generic_algorithm_is_modelled, 0, COUNT_OF(drivers));
    tcase_add_test(tests, a_request_runs_from_its_first_byte_to_its_last);
    tcase_add_test(tests, a_trillion_blocks_are_counted_at_once);
    tcase_add_test(tests, a_byte_read_twice_counts_twice);
    tcase_add_test(tests, an_enormous_filetype_is_refused);
    tcase_add_test(tests, a_million_calls_fold_into_totals);
    tcase_add_test(tests, wide_calls_fold_sooner);
    suite_add_tcase(suite, tests);
    return suite;
}
