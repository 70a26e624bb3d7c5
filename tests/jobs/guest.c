/* A plain MPI program that knows nothing of ringd. Its first argument picks what it does. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size;
static char *self;

static void await_line(void)
{
    char line[16];
    if (rank == 0 && !fgets(line, sizeof line, stdin))
        clearerr(stdin);
}

static void collectives(void)
{
    int sum, neighbours;
    MPI_Comm node;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &neighbours);
    MPI_Comm_free(&node);
    printf("%d/%d on %s with %d: sum %d\n", rank, size, getenv("RING_NODE"), neighbours, sum);
}

/* After a line of input, spawn `count` children with one info key. */
static void parent(const char *program, int count, const char *key, const char *value)
{
    await_line();
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_Comm children;
    char mode[] = "child", word[] = "a $b\\;";
    if (MPI_Comm_spawn(strcmp(program, "self") == 0 ? self : program,
                       (char *[]){ mode, word, NULL }, count, info, 0, MPI_COMM_WORLD, &children,
                       MPI_ERRCODES_IGNORE) == MPI_SUCCESS) {
        int answer = 42;
        MPI_Bcast(&answer, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, children);
        MPI_Comm_disconnect(&children);
    } else {
        printf("%d lives on\n", rank);
    }
    MPI_Info_free(&info);
}

static void parent_of_two(char *first_host, char *second_host)
{
    MPI_Info infos[2];
    for (int i = 0; i < 2; i++) {
        MPI_Info_create(&infos[i]);
        MPI_Info_set(infos[i], "host", i == 0 ? first_host : second_host);
    }
    char mode[] = "child";
    char **argvs[] = { (char *[]){ mode, first_host, NULL },
                       (char *[]){ mode, second_host, NULL } };
    MPI_Comm children;
    MPI_Comm_spawn_multiple(2, (char *[]){ self, self }, argvs, (int[]){ 1, 1 }, infos, 0,
                            MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Bcast(&(int){ 42 }, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, children);
    MPI_Comm_disconnect(&children);
}

static void child(const char *word)
{
    MPI_Comm parents;
    int answer;
    MPI_Comm_get_parent(&parents);
    MPI_Bcast(&answer, 1, MPI_INT, 0, parents);
    printf("child %d/%d on %s: %d %s\n", rank, size, getenv("RING_NODE"), answer, word);
    MPI_Comm_disconnect(&parents);
}

/* After a line of input, serve one client. The name is left for the job's end to remove. */
static void server(const char *name)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    if (MPI_Publish_name(name, MPI_INFO_NULL, port) != MPI_SUCCESS) {
        puts("taken");
        return;
    }
    puts("published");
    await_line();
    MPI_Comm client;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &client);
    MPI_Send(&(int){ 42 }, 1, MPI_INT, 0, 0, client);
    MPI_Comm_disconnect(&client);
}

static void client(const char *name)
{
    char port[MPI_MAX_PORT_NAME];
    if (MPI_Lookup_name(name, MPI_INFO_NULL, port) != MPI_SUCCESS) {
        puts("absent");
        return;
    }
    if (MPI_Unpublish_name(name, MPI_INFO_NULL, port) == MPI_SUCCESS)
        puts("unpublished another job's name");
    MPI_Comm peer;
    int answer;
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &peer);
    MPI_Recv(&answer, 1, MPI_INT, 0, 0, peer, MPI_STATUS_IGNORE);
    printf("answer %d\n", answer);
    MPI_Comm_disconnect(&peer);
}

static void facts(void)
{
    int *universe, *program, found, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
    int slots = found ? *universe : -1;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
    MPI_Get_processor_name(host, &length);
    printf("%d: program %d on %s in a universe of %d\n", rank, found ? *program : -1, host, slots);
}

/* Spawn one child with this word, so many times or until that fails. */
static void pass(char *word, long times)
{
    char mode[] = "child";
    long done = 0;
    for (MPI_Comm child;
         done < times && MPI_Comm_spawn(self, (char *[]){ mode, word, NULL }, 1, MPI_INFO_NULL, 0,
                                        MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE) == MPI_SUCCESS;
         done++) {
        MPI_Bcast(&(int){ 42 }, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, child);
        MPI_Comm_disconnect(&child);
    }
    printf("%ld passed\n", done);
}

static void echo_port(const char *port)
{
    char found[MPI_MAX_PORT_NAME];
    if (MPI_Publish_name("echo", MPI_INFO_NULL, port) == MPI_SUCCESS &&
        MPI_Lookup_name("echo", MPI_INFO_NULL, found) == MPI_SUCCESS)
        printf("[%s]\n", found);
}

static void withdraw(const char *name)
{
    char port[MPI_MAX_PORT_NAME] = "port";
    int published = MPI_Publish_name(name, MPI_INFO_NULL, port) == MPI_SUCCESS;
    int withdrawn = MPI_Unpublish_name(name, MPI_INFO_NULL, port) == MPI_SUCCESS;
    int found = MPI_Lookup_name(name, MPI_INFO_NULL, port) == MPI_SUCCESS;
    printf("%d %d %d\n", published, withdrawn, found);
}

/* The last rank goes wrong, if it is told how, and all others wait for ever. */
static void hang(const char *how)
{
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        puts("ready");
        if (strncmp(how, "abort", 5) == 0) {
            MPI_Abort(MPI_COMM_WORLD, strcmp(how, "abort-zero") == 0 ? 0 : 7);
            fputs("returned\n", stderr);
        }
        if (strcmp(how, "fail") == 0) {
            MPI_Finalize();
            exit(5);
        }
        if (strcmp(how, "misuse") == 0) {
            MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
            MPI_Send(&rank, 1, MPI_INT, size, 0, MPI_COMM_WORLD);
        }
        if (strcmp(how, "receive") == 0)
            MPI_Recv(&rank, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (strcmp(how, "crash") == 0)
            raise(SIGKILL);
        if (strcmp(how, "exit") == 0)
            _exit(0);
    }
    for (;;)
        pause();
}

/* Each rank prints a numbered line for each round, until rank 0 finds the file. It waits without
 * spinning, since many of these share two cores. */
static void count(const char *stop_file)
{
    long long total = 0;
    int round = 0;
    for (long long sums[2] = { 0 }; sums[1] == 0; usleep(20000)) {
        long long own[] = { (long long)++round * (rank + 1),
                            rank == 0 && access(stop_file, F_OK) == 0 };
        MPI_Request request;
        MPI_Iallreduce(own, sums, 2, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD, &request);
        for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;)
            usleep(2000);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        total += sums[0];
        printf("rank %d line %d\n", rank, round);
    }
    if (rank == 0)
        printf("result %lld after %d\n", total, round);
}

static void session(void)
{
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
    MPI_Session handle;
    MPI_Group world;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle);
    MPI_Group_from_session_pset(handle, "mpi://WORLD", &world);
    MPI_Comm_create_from_group(world, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Allreduce(&(int){ 1 }, &size, 1, MPI_INT, MPI_SUM, comm);
    printf("%d\n", size);
    MPI_Comm_free(&comm);
    MPI_Group_free(&world);
    MPI_Session_finalize(&handle);
#endif
}

int main(int argc, char **argv)
{
    self = argv[0];
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "session") == 0) {
        session();
        return 0;
    }
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(mode, "parent") == 0)
        parent(argv[2], (int)strtol(argv[3], NULL, 10), argv[4], argv[5]);
    else if (strcmp(mode, "parent-of-two") == 0)
        parent_of_two(argv[2], argv[3]);
    else if (strcmp(mode, "child") == 0)
        child(argv[2]);
    else if (strcmp(mode, "server") == 0)
        server(argv[2]);
    else if (strcmp(mode, "client") == 0)
        client(argv[2]);
    else if (strcmp(mode, "facts") == 0)
        facts();
    else if (strcmp(mode, "pass") == 0)
        pass(argv[2], argc > 3 ? strtol(argv[3], NULL, 10) : 1);
    else if (strcmp(mode, "echo-port") == 0)
        echo_port(argv[2]);
    else if (strcmp(mode, "withdraw") == 0)
        withdraw(argv[2]);
    else if (strcmp(mode, "hang") == 0)
        hang(argv[2]);
    else if (strcmp(mode, "count") == 0)
        count(argv[2]);
    else if (strcmp(mode, "quick-exit") != 0)
        collectives();
    MPI_Finalize();
    if (strcmp(mode, "quick-exit") == 0)
        _exit(0);
    return 0;
}
