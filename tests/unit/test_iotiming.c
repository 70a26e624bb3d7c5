/* What is made of the ranks' measures: a call's parts, culprits, lanes, and a tuner's verdict. */
#include <stdlib.h>
#include <string.h>

#include "io/model/meeting.h"
#include "io/model/record.h"
#include "io/report/report.h"
#include "io/report/trials.h"
#include "lib/base/object.h"
#include "lib/base/util.h"
#include "lib/ring/registry.h"
#include "support/suite.h"

#define MS INT64_C(1000000)

/* Ranks 0 and 1 are on one node, and rank 2 on another. The parts are rank 0's. */
static const struct {
    const char *name;
    struct {
        int64_t entered, left, disk, earlier_disk;
    } ranks[3];
    int64_t wait, held;
    struct io_blame rank_2, node_0;
} meetings[] = {
    { "one is late",
      { { 0, 100, 5, 0 }, { 10, 100, 0, 0 }, { 90, 100, 5, 0 } },
      90,
      0,
      { 80, 0 },
      { 0, 0 } },
    { "one is slow",
      { { 0, 100, 5, 0 }, { 0, 100, 0, 0 }, { 0, 100, 95, 0 } },
      0,
      90,
      { 0, 90 },
      { 0, 0 } },
    { "a node is slow",
      { { 0, 100, 90, 0 }, { 0, 100, 90, 0 }, { 0, 100, 5, 0 } },
      0,
      0,
      { 0, 0 },
      { 0, 85 } },
    { "late from the disk",
      { { 0, 100, 0, 5 }, { 0, 100, 0, 5 }, { 90, 100, 0, 95 } },
      0,
      90,
      { 0, 90 },
      { 0, 0 } },
    { "nobody waits",
      { { 0, 10, 9, 0 }, { 0, 10, 9, 0 }, { 90, 100, 9, 0 } },
      0,
      0,
      { 0, 0 },
      { 0, 0 } },
    { "a lone aggregator",
      { { 0, 100, 0, 0 }, { 0, 100, 0, 0 }, { 0, 100, 95, 0 } },
      0,
      95,
      { 0, 0 },
      { 0, 0 } },
};

START_TEST(a_meeting_is_split_and_blamed)
{
    struct io_measure measures[3];
    for (size_t rank = 0; rank < 3; rank++) {
        __auto_type own = meetings[_i].ranks[rank];
        measures[rank] = (struct io_measure){ IO_SIGHT_WHOLE, own.entered,      own.left,
                                              own.disk,       own.earlier_disk, { 0 } };
    }
    struct io_party parties[3] = { [2].node = 1 };
    struct io_blame nodes[2] = { 0 };
    struct io_split split;
    ck_assert(io_meeting_add(IO_COLLECTIVE, measures, 3, parties, nodes, &split));
    ck_assert_msg(parties[0].wait_ns[IO_COLLECTIVE] == meetings[_i].wait &&
                      parties[0].held_ns[IO_COLLECTIVE] == meetings[_i].held,
                  "%s: the parts", meetings[_i].name);
    ck_assert_mem_eq(&parties[2].blame, &meetings[_i].rank_2, sizeof(struct io_blame));
    ck_assert_mem_eq(&nodes[0], &meetings[_i].node_0, sizeof(struct io_blame));
    ck_assert_int_eq(split.wait_ns + split.exchange_ns + split.disk_ns, measures[0].left_ns);
}
END_TEST

START_TEST(a_lane_loses_no_time_as_it_grows)
{
    struct io_lane lane = { 0 };
    io_lane_add(&lane, -5, 3);
    for (int64_t from = 10; from < INT64_C(1) << 50; from *= 10)
        io_lane_add(&lane, from, from + 7);
    int64_t sum = 0;
    for (size_t i = 0; i < IO_LANE_CELLS; i++)
        sum += lane.cells_ns[i];
    ck_assert_int_eq(sum, 3 + 15 * 7);
    ck_assert_int_gt(io_lane_end_ns(&lane), INT64_C(1000000000000000));
}
END_TEST

/* Each rank writes `piece` bytes in each of 8 calls, of which rank 1 comes late to every other,
 * and the third node's disk is slow. Returns the stored record. */
static json_t *imagine_run(int ranks, int64_t piece, int64_t unit_ns)
{
    enum {
        MOST = 4096,
        PER_NODE = 16,
        CALLS = 8
    };
    static char names[MOST][32];
    static const char *nodes[MOST];
    static int numbers[MOST];
    static struct io_request requests[MOST];
    static struct io_measure measures[MOST];
    struct io_tally *tallies = calloc((size_t)ranks, sizeof *tallies);
    for (int rank = 0; rank < ranks; rank++) {
        snprintf(names[rank], sizeof names[rank], "compute-node-%03d", rank / PER_NODE);
        nodes[rank] = names[rank];
        numbers[rank] = rank;
    }
    struct io_record *record = io_record_create(&(struct io_opening){
        "f", ranks, nodes, nodes, numbers, "MPICH", ranks, numbers, IO_SOURCE_MPI, 0 });
    for (int64_t call = 0; call < CALLS; call++) {
        int64_t start = call * 30 * unit_ns, complete = start + call % 2 * 8 * unit_ns;
        for (int rank = 0; rank < ranks; rank++) {
            int64_t first = (call * ranks + rank) * piece;
            int64_t disk = (rank / PER_NODE == 2 ? 12 : 3) * unit_ns;
            struct io_measure *own = &measures[rank];
            *own = (struct io_measure){ IO_SIGHT_WHOLE,
                                        rank == 1 ? complete : start,
                                        complete + 13 * unit_ns,
                                        disk,
                                        0,
                                        { piece, first, first + piece - 1 } };
            requests[rank] = (struct io_request){ first, first + piece - 1, piece };
            struct io_tally *tally = &tallies[rank];
            io_load_add(&tally->moved[IO_WRITE], own->moved);
            tally->mpi_ns[IO_COLLECTIVE] += own->left_ns - own->entered_ns;
            tally->disk_ns[IO_COLLECTIVE] += disk;
            io_lane_add(&tally->mpi_lane, own->entered_ns, own->left_ns);
            io_lane_add(&tally->disk_lane, complete + unit_ns, complete + unit_ns + disk);
            io_record_tally(record, rank, tally, (int64_t[IO_OPS]){ 0 });
        }
        io_record_call(record, &(struct io_call){ "MPI_File_write_all", IO_WRITE, IO_NOT_MODELLED,
                                                  requests, NULL, NULL, measures });
    }
    json_t *stored = io_record_json(record);
    io_record_destroy(record);
    free(tallies);
    return stored;
}

static json_t *report_of(json_t *stored, double job_seconds)
{
    json_t *records = json_pack("{s:o}", "io/file/1/0", stored);
    json_t *report = report_assemble(1, NULL, records, job_seconds);
    json_decref(records);
    return report;
}

START_TEST(the_most_ranks_fit_the_registry_after_a_day_and_a_petabyte)
{
    json_t *stored = imagine_run(4096, INT64_C(1) << 35, 360000 * MS);
    ck_assert_uint_le(json_dumpb(stored, NULL, 0, JSON_COMPACT), RING_REGISTRY_VALUE_MAX);
    json_t *report = report_of(stored, 0);
    ck_assert_uint_eq(json_array_size(json_object_get(report_main_file(report), "observed")), 4096);
    json_decref(report);
}
END_TEST

START_TEST(a_page_has_a_lane_for_each_of_1000_ranks_and_names_both_culprits)
{
    json_t *report = report_of(imagine_run(1000, 1 << 20, 100 * MS), 0);
    char *page;
    size_t size;
    FILE *out = open_memstream(&page, &size);
    report_write_html(out, report);
    fclose(out);
    size_t lanes = 0;
    for (const char *at = page; (at = strstr(at, "<g transform")) != NULL; at++)
        lanes++;
    ck_assert_uint_eq(lanes, 1000);
    ck_assert(strstr(page, "3.20 s by rank 1 on compute-node-000, which came late") != NULL);
    ck_assert(strstr(page, "7.20 s by node compute-node-002, which was longest") != NULL);
    free(page);
    json_decref(report);
}
END_TEST

START_TEST(advice_is_left_out_where_little_is_at_stake)
{
    json_t *report = report_of(imagine_run(4, 1 << 20, 100 * MS), _i == 0 ? 100 : 1000);
    const json_t *advice = json_object_get(report_main_file(report), "advice");
    ck_assert_str_eq(text_at(json_array_get(advice, 0), "kind"), _i == 0 ? "late" : "");
    ck_assert_double_eq_tol(real_at(json_array_get(advice, 0), "seconds"), _i == 0 ? 3.2 : 0, 1e-3);
    json_decref(report);
}
END_TEST

static const struct {
    const char *with;
    double job_seconds;
    bool is_gain;
} verdicts[] = {
    { "[5, 6, 5, 4, 9]", 20, true },
    { "[5, 6, 5, 4, 10]", 20, false },          /* one run was no faster */
    { "[9.7, 9.7, 9.7, 9.7, 9.7]", 20, false }, /* by too little */
    { "[5, 6, 5, 4, 9]", 1000, false },         /* in a job that does much else */
};

START_TEST(only_a_clear_gain_is_claimed)
{
    json_t *without = json_loads("[10, 11, 10.5, 12, 10]", 0, NULL);
    json_t *with = json_loads(verdicts[_i].with, 0, NULL);
    ck_assert_double_eq(trials_median(without), 10.5);
    ck_assert(trials_is_gain(without, with, verdicts[_i].job_seconds) == verdicts[_i].is_gain);
    json_decref(with);
    json_decref(without);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("iotiming");
    TCase *tests = tcase_create("iotiming");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, a_meeting_is_split_and_blamed, 0, COUNT_OF(meetings));
    tcase_add_test(tests, a_lane_loses_no_time_as_it_grows);
    tcase_add_test(tests, the_most_ranks_fit_the_registry_after_a_day_and_a_petabyte);
    tcase_add_test(tests, a_page_has_a_lane_for_each_of_1000_ranks_and_names_both_culprits);
    tcase_add_loop_test(tests, advice_is_left_out_where_little_is_at_stake, 0, 2);
    tcase_add_loop_test(tests, only_a_clear_gain_is_claimed, 0, COUNT_OF(verdicts));
    suite_add_tcase(suite, tests);
    return suite;
}
