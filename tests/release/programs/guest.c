/* The MPI program of the cases that need one.
 *
 *     guest where             each rank prints its node
 *     guest spawn KEY VALUE   one child, placed by that info key, does so
 *     guest publish NAME      publishes a name until its input ends
 *     guest lookup NAME       prints the port of that name
 *     guest write FILE CALLS  the ranks take turns in 100 bytes, twice in each collective call
 *     guest elastic           prints "ID@NODE ..." at each change, until the file "stop" exists */
#include <ringmpi.h>
#include <string.h>
#include <unistd.h>

#include "expect.h"

enum {
    TURN_BYTES = 100,
};

static int rank, size;

static void where(void)
{
    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    int sum;
    MPI_Allreduce(&(int){ 1 }, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d of %d on %s\n", rank, sum, getenv("RING_NODE"));
    if (parents != MPI_COMM_NULL)
        MPI_Comm_disconnect(&parents);
}

static void spawn(const char *program, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Comm child;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_Comm_spawn(program, (char *[]){ (char[]){ "where" }, NULL }, 1, info, 0, MPI_COMM_WORLD,
                   &child, MPI_ERRCODES_IGNORE);
    MPI_Comm_disconnect(&child);
    MPI_Info_free(&info);
}

static void publish(const char *name)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(name, MPI_INFO_NULL, port);
    printf("port %s\n", port);
    EXPECT(getchar() == EOF);
    MPI_Close_port(port);
}

static void lookup(const char *name)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Lookup_name(name, MPI_INFO_NULL, port);
    printf("port %s\n", port);
}

static void write_in_turns(const char *path, long calls)
{
    MPI_Info hints;
    MPI_File file;
    MPI_Datatype block, turn;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "cb_config_list", "*:*");
    MPI_Info_set(hints, "no_such_hint", "1");
    EXPECT(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, hints, &file) ==
           MPI_SUCCESS);
    MPI_Type_contiguous(TURN_BYTES, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, size * TURN_BYTES, &turn);
    MPI_Type_commit(&turn);
    MPI_File_set_view(file, rank * TURN_BYTES, MPI_BYTE, turn, "native", MPI_INFO_NULL);
    static const char data[2 * TURN_BYTES];
    for (long i = 0; i < calls; i++)
        EXPECT(MPI_File_write_all(file, data, sizeof data, MPI_BYTE, MPI_STATUS_IGNORE) ==
               MPI_SUCCESS);
    MPI_File_close(&file);
    MPI_Type_free(&turn);
    MPI_Type_free(&block);
    MPI_Info_free(&hints);
}

static void print_processes(const struct ringmpi *job)
{
    char own[128];
    struct ringmpi_share all;
    snprintf(own, sizeof own, "%d@%s", ringmpi_id(job), getenv("RING_NODE"));
    EXPECT(ringmpi_gather_strings((const char *[]){ own }, 1, 0, ringmpi_comm_all(job), &all) == 0);
    for (size_t i = 0; i < all.count; i++)
        printf("%s%c", all.strings[i], i + 1 < all.count ? ' ' : '\n');
    free(all.data);
}

static void elastic(void)
{
    struct ringmpi *job;
    struct ringmpi_change change;
    EXPECT(ringmpi_open(&job) == 0);
    ringmpi_last_change(job, &change);
    for (int first = 1; !change.leaving; first = 0) {
        if (first || change.changed)
            print_processes(job);
        int stop = access("stop", F_OK) == 0;
        MPI_Bcast(&stop, 1, MPI_INT, 0, ringmpi_comm_all(job));
        if (stop)
            break;
        usleep(20000);
        EXPECT(ringmpi_sync(job, &change) == 0);
    }
    EXPECT(ringmpi_close(job) == 0);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    static char line[BUFSIZ]; /* MPI_Init has taken the buffer away */
    setvbuf(stdout, line, _IOLBF, sizeof line);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 2 && strcmp(argv[1], "where") == 0)
        where();
    else if (argc == 2 && strcmp(argv[1], "elastic") == 0)
        elastic();
    else if (argc == 3 && strcmp(argv[1], "publish") == 0)
        publish(argv[2]);
    else if (argc == 3 && strcmp(argv[1], "lookup") == 0)
        lookup(argv[2]);
    else if (argc == 4 && strcmp(argv[1], "spawn") == 0)
        spawn(argv[0], argv[2], argv[3]);
    else if (argc == 4 && strcmp(argv[1], "write") == 0)
        write_in_turns(argv[2], strtol(argv[3], NULL, 10));
    else
        MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Finalize();
    return 0;
}
