/* A server and its clients, joined by an intercommunicator, cut one client off by a split.
 *
 *     ringctl run -n 5 --copy -- ./isolate
 *
 * Rank 0 is the server. Client 0 takes a colour that the server lacks, the last client opts out,
 * and the rest stay connected. Every one of them must call, or the others time out. */
#include "example.h"

enum {
    SERVED,
    QUARANTINED,
    TIMEOUT_MS = 30000,
};

static MPI_Comm connect_sides(int is_server)
{
    MPI_Comm side, both;
    MPI_Comm_split(MPI_COMM_WORLD, is_server, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, is_server ? 1 : 0, 0, &both);
    MPI_Comm_free(&side);
    return both;
}

static void serve(MPI_Comm clients)
{
    struct ringmpi_share greetings;
    check(ringmpi_gather_strings(NULL, 0, MPI_ROOT, clients, &greetings));
    for (size_t i = 0; i < greetings.count; i++)
        printf("server heard: %s\n", greetings.strings[i]);
    free(greetings.data);
}

static void greet(MPI_Comm server, int client)
{
    char text[32];
    snprintf(text, sizeof(text), "hello from client %d", client);
    check(ringmpi_gather_strings((const char *[]){ text }, 1, 0, server, NULL));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    if (size_of(MPI_COMM_WORLD) < 4)
        die("run this with 4 processes or more");
    int is_server = rank_in(MPI_COMM_WORLD) == 0;
    MPI_Comm both = connect_sides(is_server);

    int client = rank_in(both), colour = SERVED;
    if (!is_server && client == 0)
        colour = QUARANTINED;
    else if (!is_server && client == size_of(both) - 1)
        colour = MPI_UNDEFINED;

    MPI_Comm part;
    enum ringmpi_outcome outcome;
    check(ringmpi_split(both, colour, 0, TIMEOUT_MS, &part, &outcome));
    if (outcome == RINGMPI_OPTED_OUT)
        printf("client %d opted out\n", client);
    else if (outcome == RINGMPI_NO_PARTNER)
        printf("client %d is isolated, in a group of %d\n", client, size_of(part));
    else if (is_server)
        serve(part);
    else
        greet(part, client);

    if (part != MPI_COMM_NULL)
        MPI_Comm_free(&part);
    MPI_Comm_free(&both);
    MPI_Finalize();
    return 0;
}
