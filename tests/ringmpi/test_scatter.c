/* Scatter and gather, for every root of an intracommunicator and of an intercommunicator, and
 * the mistakes that callers make. Run with 4 processes. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"
#include "lib/base/util.h"

/* One choice of communicator and root, as this process sees it. */
struct cast {
    MPI_Comm comm;
    int root;
    bool is_root;
    int peers;
    int peer; /* this process's place among them, or -1 */
};

struct padded {
    char tag;
    double values[2];
    int unlisted;
    short last;
};

static void for_every_root(void (*check)(struct cast cast))
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int root = 0; root < size; root++)
        check((struct cast){ MPI_COMM_WORLD, root, rank == root, size, rank });

    const int low = 1;
    MPI_Comm inter = make_intercomm(low, size - low);
    for (int root = 0; root < size; root++) {
        struct cast cast = { inter, root < low ? root : root - low, rank == root,
                             root < low ? size - low : low, rank_in(inter) };
        if ((rank < low) == (root < low)) {
            cast.root = cast.is_root ? MPI_ROOT : MPI_PROC_NULL;
            cast.peer = -1;
        }
        check(cast);
    }
    MPI_Comm_free(&inter);
}

static void expect_even_share(struct cast cast, const struct ringmpi_share *share, size_t total)
{
    if (cast.peer < 0) {
        EXPECT(!share->data && share->count == 0);
        return;
    }
    size_t first = 0, count = 0;
    for (size_t i = 0; i < total; i++) { /* dealing cards gives the same sizes */
        first += (int)(i % (size_t)cast.peers) < cast.peer;
        count += (int)(i % (size_t)cast.peers) == cast.peer;
    }
    EXPECT(share->data && share->first == first && share->count == count && share->total == total);
}

static void round_trip_strings(struct cast cast)
{
    static char long_one[300 * KIB];
    memset(long_one, 'x', sizeof(long_one) - 1);
    const char *strings[] = { "", "one", long_one, "", "\xff\n", "six", "" };
    for (size_t total = 0; total <= COUNT_OF(strings); total += total < 2 ? 2 : 5) {
        struct ringmpi_share mine, whole;
        EXPECT(ringmpi_scatter_strings(cast.is_root ? strings : NULL, cast.is_root ? total : 99,
                                       NULL, cast.root, cast.comm, &mine) == 0);
        expect_even_share(cast, &mine, total);
        for (size_t i = 0; i < mine.count; i++)
            EXPECT(strcmp(mine.strings[i], strings[mine.first + i]) == 0);
        EXPECT(cast.peer < 0 || mine.strings[mine.count] == NULL);

        EXPECT(ringmpi_gather_strings((const char *const *)mine.strings, mine.count, cast.root,
                                      cast.comm, &whole) == 0);
        EXPECT(whole.count == (cast.is_root ? total : 0));
        for (size_t i = 0; i < whole.count; i++)
            EXPECT(strcmp(whole.strings[i], strings[i]) == 0);
        free(whole.data);
        free(mine.data);
    }
}

static void strings_of_any_length_arrive_whole(void)
{
    for_every_root(round_trip_strings);
}

static void expect_items(const struct ringmpi_share *share)
{
    const struct padded *items = share->data;
    for (size_t i = 0; i < share->count; i++) {
        int n = (int)(share->first + i);
        EXPECT(items[i].tag == 'a' + n && items[i].values[0] == n && items[i].values[1] == -n);
        EXPECT(items[i].last == 100 + n && items[i].unlisted == 0);
    }
}

static void round_trip_structs(struct cast cast)
{
    const struct ringmpi_field fields[] = {
        RINGMPI_FIELD(struct padded, last, MPI_SHORT),
        RINGMPI_FIELD(struct padded, values, MPI_DOUBLE),
        RINGMPI_FIELD(struct padded, tag, MPI_CHAR),
    };
    MPI_Datatype type;
    EXPECT(ringmpi_struct_type(fields, COUNT_OF(fields), sizeof(struct padded), &type) == 0);
    struct padded items[7];
    for (int n = 0; n < 7; n++)
        items[n] = (struct padded){ (char)('a' + n), { n, -n }, 55, (short)(100 + n) };

    struct ringmpi_share mine, whole;
    EXPECT(ringmpi_scatter(cast.is_root ? items : NULL, 7, NULL, type, cast.root, cast.comm,
                           &mine) == 0);
    expect_even_share(cast, &mine, 7);
    expect_items(&mine);
    EXPECT(ringmpi_gather(mine.data, mine.count, type, cast.root, cast.comm, &whole) == 0);
    EXPECT(whole.count == (cast.is_root ? 7 : 0));
    expect_items(&whole);
    free(whole.data);
    free(mine.data);
    MPI_Type_free(&type);
}

static void structs_keep_their_padding_and_extent(void)
{
    for_every_root(round_trip_structs);
}

/* MPI rounds a struct's extent up to its alignment, which hides a missing resize. This has none. */
static void a_struct_may_end_in_members_that_are_not_sent(void)
{
    const struct ringmpi_field field = RINGMPI_FIELD(struct padded, tag, MPI_CHAR);
    MPI_Datatype type;
    MPI_Aint lower, extent;
    EXPECT(ringmpi_struct_type(&field, 1, sizeof(struct padded), &type) == 0);
    MPI_Type_get_extent(type, &lower, &extent);
    EXPECT(lower == 0 && extent == sizeof(struct padded));
    MPI_Type_free(&type);
}

static void expect_cells(const struct ringmpi_share *share, size_t rows, size_t columns)
{
    EXPECT(share->rows == (share->data ? rows : 0));
    for (size_t i = 0; i < share->rows; i++) {
        for (size_t j = 0; j < share->count; j++)
            EXPECT(((const int *)share->data)[i * share->count + j] ==
                   (int)(i * columns + share->first + j));
    }
}

static void round_trip_columns(struct cast cast)
{
    static const size_t shapes[][2] = { { 3, 7 }, { 5, 2 }, { 0, 5 }, { 2, 0 } };
    int matrix[21];
    for (int i = 0; i < 21; i++)
        matrix[i] = i;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        size_t rows = shapes[i][0], columns = shapes[i][1];
        struct ringmpi_share mine, whole;
        EXPECT(ringmpi_scatter_columns(matrix, cast.is_root ? rows : 99,
                                       cast.is_root ? columns : 99, NULL, MPI_INT, cast.root,
                                       cast.comm, &mine) == 0);
        expect_even_share(cast, &mine, columns);
        expect_cells(&mine, rows, columns);
        EXPECT(ringmpi_gather_columns(mine.data, mine.rows, mine.count, MPI_INT, cast.root,
                                      cast.comm, &whole) == 0);
        EXPECT(whole.count == (cast.is_root ? columns : 0));
        expect_cells(&whole, rows, columns);
        free(whole.data);
        free(mine.data);
    }
}

static void columns_arrive_as_narrower_matrices(void)
{
    for_every_root(round_trip_columns);
}

static void the_root_may_choose_the_counts(void)
{
    static const size_t counts[] = { 0, 3, 0, 1 }, firsts[] = { 0, 0, 3, 3 };
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Datatype uncommitted;
    MPI_Type_contiguous(2, MPI_CHAR, &uncommitted);
    struct ringmpi_share mine;
    EXPECT(ringmpi_scatter("aabbccdd", 4, rank == 2 ? counts : NULL, uncommitted, 2, MPI_COMM_WORLD,
                           &mine) == 0);
    EXPECT(mine.count == counts[rank] && mine.first == firsts[rank]);
    EXPECT(memcmp(mine.data, &"aabbccdd"[2 * mine.first], 2 * mine.count) == 0);
    free(mine.data);
    MPI_Type_free(&uncommitted);
}

#define EXPECT_INVALID(call, words) EXPECT_ERROR(call, RINGMPI_EINVAL, words, MPI_COMM_WORLD)

static void one_callers_mistake_is_an_error_for_all(void)
{
    MPI_Comm all = MPI_COMM_WORLD;
    bool odd_one = rank_in(all) == 2;
    const int items[8] = { 0 };
    struct ringmpi_share share;
    EXPECT_INVALID(ringmpi_scatter(items, 8, NULL, MPI_INT, odd_one, all, &share), "on the root");
    EXPECT_INVALID(ringmpi_scatter(items, 8, NULL, MPI_INT, 4, all, &share), "from 0 to 3");
    EXPECT_INVALID(ringmpi_scatter(items, 8, NULL, odd_one ? MPI_SHORT : MPI_INT, 0, all, &share),
                   "bytes in the datatype: 2 and 4");
    EXPECT_INVALID(ringmpi_gather(items, 1, odd_one ? MPI_DATATYPE_NULL : MPI_INT, 0, all, &share),
                   "rank 2: the datatype is MPI_DATATYPE_NULL");
    EXPECT_INVALID(ringmpi_scatter(items, 8, NULL, MPI_INT, 0, all, odd_one ? NULL : &share),
                   "its share is NULL");
    EXPECT_INVALID(ringmpi_gather(odd_one ? NULL : items, 1, MPI_INT, 0, all, &share), "is NULL");
    EXPECT_INVALID(ringmpi_gather(items, odd_one ? (size_t)-1 : 1, MPI_INT, 0, all, &share),
                   "negative");
    EXPECT_INVALID(ringmpi_scatter(items, 8, (size_t[]){ 1, 1, 1, 1 }, MPI_INT, 3, all, &share),
                   "add up to 4");
    EXPECT_INVALID(ringmpi_scatter(items, 8, (size_t[]){ 9, -1, 0, 0 }, MPI_INT, 3, all, &share),
                   "more than the total");
    EXPECT_INVALID(ringmpi_scatter_strings((const char *[]){ "a", NULL }, 2, NULL, 1, all, &share),
                   "string 1 is NULL");
    EXPECT_INVALID(ringmpi_gather_columns(items, odd_one ? 3 : 2, 1, MPI_INT, 0, all, &share),
                   "number of rows");
    EXPECT_INVALID(odd_one ? ringmpi_gather(items, 1, MPI_INT, 0, all, &share)
                           : ringmpi_scatter(items, 8, NULL, MPI_INT, 0, all, &share),
                   "which kind");
    EXPECT(!share.data && share.count == 0);

    MPI_Datatype shifted;
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){ 4 }, MPI_INT, &shifted);
    EXPECT_INVALID(ringmpi_scatter(items, 4, NULL, shifted, 0, all, &share), "resize it");
    MPI_Type_free(&shifted);
}

static void wrong_roots_on_an_intercommunicator_are_an_error_for_all(void)
{
    static const int roots[][4] = {
        { 0, 0, 0, 0 },
        { MPI_ROOT, MPI_ROOT, 0, 0 },
        { MPI_ROOT, 0, 0, 0 },
        { MPI_PROC_NULL, MPI_PROC_NULL, 0, 0 },
        { MPI_ROOT, MPI_PROC_NULL, 1, 1 },
        { MPI_ROOT, MPI_PROC_NULL, 0, 2 },
        { MPI_ROOT, MPI_PROC_NULL, 0, MPI_PROC_NULL },
        { MPI_ROOT, MPI_PROC_NULL, MPI_ROOT, MPI_PROC_NULL },
    };
    MPI_Comm inter = make_intercomm(2, 2);
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        struct ringmpi_share share;
        int root = roots[i][rank_in(MPI_COMM_WORLD)];
        EXPECT_INVALID(ringmpi_scatter("ab", 2, NULL, MPI_CHAR, root, inter, &share), "root");
    }
    MPI_Comm_free(&inter);
}

static void a_wrong_field_list_is_refused(void)
{
    const struct {
        struct ringmpi_field second;
        size_t struct_size;
        const char *words;
    } cases[] = {
        { RINGMPI_FIELD(struct padded, last, MPI_INT), sizeof(struct padded),
          "its MPI type has 4" },
        { RINGMPI_FIELD(struct padded, tag, MPI_CHAR), sizeof(struct padded), "overlap" },
        { RINGMPI_FIELD(struct padded, last, MPI_SHORT), sizeof(void *), "ends beyond" },
        { RINGMPI_FIELD(struct padded, last, MPI_DATATYPE_NULL), 32, "field 1: the datatype" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ringmpi_field fields[] = { RINGMPI_FIELD(struct padded, tag, MPI_CHAR),
                                          cases[i].second };
        MPI_Datatype type;
        EXPECT_INVALID(ringmpi_struct_type(fields, 2, cases[i].struct_size, &type), cases[i].words);
        EXPECT(type == MPI_DATATYPE_NULL);
    }
}

int main(void)
{
    static const struct mpi_test tests[] = {
        MPI_TEST(strings_of_any_length_arrive_whole),
        MPI_TEST(structs_keep_their_padding_and_extent),
        MPI_TEST(a_struct_may_end_in_members_that_are_not_sent),
        MPI_TEST(columns_arrive_as_narrower_matrices),
        MPI_TEST(the_root_may_choose_the_counts),
        MPI_TEST(one_callers_mistake_is_an_error_for_all),
        MPI_TEST(wrong_roots_on_an_intercommunicator_are_an_error_for_all),
        MPI_TEST(a_wrong_field_list_is_refused),
    };
    return harness_run(tests, COUNT_OF(tests));
}
