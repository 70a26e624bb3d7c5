/* ringmpi_split() against the MPI standard's rule. Run with 2, 4 or 6 processes: the groups go up
 * to half of that each. */
#include <unistd.h>

#include "harness.h"
#include "lib/base/clock.h"
#include "lib/base/util.h"

enum {
    PROCESSES_MAX = 6,
    PATIENT_MS = 60000,
    BRIEF_MS = 200,
};

/* Processes first..end-1 of MPI_COMM_WORLD. */
struct side {
    int first, end;
};

static int power_of_3(int exponent)
{
    int power = 1;
    while (exponent-- > 0)
        power *= 3;
    return power;
}

static int colour_of(int assignment, int rank)
{
    int digit = assignment / power_of_3(rank) % 3;
    return digit == 2 ? MPI_UNDEFINED : digit;
}

/* Keys that tie, and that run against the ranks. */
static int key_of(int rank)
{
    return -(rank / 2);
}

/* The standard's rule: those of the colour, by key and then by old rank. */
static int members_by_rule(int assignment, struct side side, int colour, int *ranks)
{
    int count = 0;
    for (int key = key_of(PROCESSES_MAX); key <= 0; key++) {
        for (int rank = side.first; rank < side.end; rank++) {
            if (colour_of(assignment, rank) == colour && key_of(rank) == key)
                ranks[count++] = rank;
        }
    }
    return count;
}

/* Takes `group`. */
static void expect_members(MPI_Group group, const int *ranks, int count)
{
    MPI_Group world, expected;
    int comparison;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, count, ranks, &expected);
    MPI_Group_compare(group, expected, &comparison);
    EXPECT(comparison == MPI_IDENT);
    MPI_Group_free(&expected);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
}

/* `other` is empty for an intracommunicator. */
static void split_and_check(MPI_Comm comm, int assignment, struct side own, struct side other)
{
    int rank = rank_in(MPI_COMM_WORLD), colour = colour_of(assignment, rank);
    MPI_Comm part;
    enum ringmpi_outcome outcome;
    EXPECT(ringmpi_split(comm, colour, key_of(rank), PATIENT_MS, &part, &outcome) == 0);
    if (colour == MPI_UNDEFINED) {
        EXPECT(outcome == RINGMPI_OPTED_OUT && part == MPI_COMM_NULL);
        return;
    }
    int local[PROCESSES_MAX], remote[PROCESSES_MAX], inter;
    int local_count = members_by_rule(assignment, own, colour, local);
    int remote_count = members_by_rule(assignment, other, colour, remote);
    bool matched = other.end > other.first ? remote_count > 0 : local_count > 1;
    EXPECT(outcome == (matched ? RINGMPI_MATCHED : RINGMPI_NO_PARTNER));
    MPI_Comm_test_inter(part, &inter);
    EXPECT(inter == (remote_count > 0));

    MPI_Group group;
    MPI_Comm_group(part, &group);
    expect_members(group, local, local_count);
    if (inter) {
        MPI_Comm_remote_group(part, &group);
        expect_members(group, remote, remote_count);
    }
    int one = 1, heard;
    MPI_Allreduce(&one, &heard, 1, MPI_INT, MPI_SUM, part);
    EXPECT(heard == (inter ? remote_count : local_count));
    MPI_Comm_free(&part);
}

/* Without spinning, so that processes outside a small case leave the cores to those in it. */
static void rest_until_all_are_done(void)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000))
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void every_colouring_of_two_groups_follows_the_standard(void)
{
    int most = size_of(MPI_COMM_WORLD) / 2;
    EXPECT(most <= PROCESSES_MAX / 2);
    for (int low = 1; low <= most; low++) {
        for (int high = 1; high <= most; high++) {
            MPI_Comm inter = make_intercomm(low, high);
            struct side sides[] = { { 0, low }, { low, low + high } };
            int own = rank_in(MPI_COMM_WORLD) >= low;
            for (int i = 0; inter != MPI_COMM_NULL && i < power_of_3(low + high); i++)
                split_and_check(inter, i, sides[own], sides[!own]);
            if (inter != MPI_COMM_NULL)
                MPI_Comm_free(&inter);
            rest_until_all_are_done();
        }
    }
}

static void every_colouring_of_one_group_follows_the_standard(void)
{
    int size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < power_of_3(size); i++)
        split_and_check(MPI_COMM_WORLD, i, (struct side){ 0, size }, (struct side){ 0, 0 });
}

static void on_both_kinds(void (*check)(MPI_Comm comm))
{
    int half = size_of(MPI_COMM_WORLD) / 2;
    MPI_Comm comms[] = { make_intercomm(half, half), MPI_COMM_NULL };
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    for (size_t i = 0; i < COUNT_OF(comms); i++) {
        check(comms[i]);
        MPI_Comm_free(&comms[i]);
    }
}

static void give_bad_colours(MPI_Comm comm)
{
    for (int culprit = 0; culprit < size_of(MPI_COMM_WORLD); culprit++) {
        MPI_Comm part;
        enum ringmpi_outcome outcome;
        int colour = rank_in(MPI_COMM_WORLD) == culprit ? -7 : 0;
        EXPECT_ERROR(ringmpi_split(comm, colour, 0, PATIENT_MS, &part, &outcome), RINGMPI_EINVAL,
                     "the colour -7", MPI_COMM_WORLD);
        EXPECT(part == MPI_COMM_NULL);
    }
}

static void an_invalid_colour_is_the_same_error_for_all(void)
{
    on_both_kinds(give_bad_colours);
}

/* The absentee calls only after the others have returned, and then the communicator works. */
static void stay_away(MPI_Comm comm)
{
    int size = size_of(MPI_COMM_WORLD);
    for (int absentee = 0; absentee < size; absentee += size - 1) {
        MPI_Comm part;
        enum ringmpi_outcome outcome;
        bool absent = rank_in(MPI_COMM_WORLD) == absentee;
        if (absent)
            rest_until_all_are_done();
        uint64_t start_ms = clock_now_ms();
        int result = ringmpi_split(comm, 0, 0, absent ? -1 : BRIEF_MS, &part, &outcome);
        if (!absent) {
            EXPECT(clock_now_ms() - start_ms >= BRIEF_MS);
            rest_until_all_are_done();
        }
        EXPECT_ERROR(result, RINGMPI_ETIMEOUT, "did not call in time", MPI_COMM_WORLD);
        EXPECT(part == MPI_COMM_NULL);
        EXPECT(ringmpi_split(comm, 0, 0, PATIENT_MS, &part, &outcome) == 0);
        MPI_Comm_free(&part);
    }
}

static void an_absent_member_times_the_others_out(void)
{
    on_both_kinds(stay_away);
}

static void arrive_around_the_deadline(MPI_Comm comm)
{
    for (int i = 0; i < 20; i++) {
        MPI_Comm part;
        enum ringmpi_outcome outcome;
        if (rank_in(MPI_COMM_WORLD) == i % size_of(MPI_COMM_WORLD))
            usleep(500 * (unsigned)i);
        int result = ringmpi_split(comm, 0, 0, 5, &part, &outcome), first = result;
        MPI_Bcast(&first, 1, MPI_INT, 0, MPI_COMM_WORLD);
        EXPECT(result == first && (result == 0 || result == RINGMPI_ETIMEOUT));
        if (result == 0)
            MPI_Comm_free(&part);
    }
    MPI_Comm part;
    enum ringmpi_outcome outcome;
    EXPECT(ringmpi_split(comm, MPI_UNDEFINED, 0, PATIENT_MS, &part, &outcome) == 0);
}

static void a_last_moment_arrival_has_one_outcome_for_all(void)
{
    on_both_kinds(arrive_around_the_deadline);
}

int main(void)
{
    static const struct mpi_test tests[] = {
        MPI_TEST(every_colouring_of_two_groups_follows_the_standard),
        MPI_TEST(every_colouring_of_one_group_follows_the_standard),
        MPI_TEST(an_invalid_colour_is_the_same_error_for_all),
        MPI_TEST(an_absent_member_times_the_others_out),
        MPI_TEST(a_last_moment_arrival_has_one_outcome_for_all),
    };
    return harness_run(tests, COUNT_OF(tests));
}
