/* Clients that behave badly, on channels of their own.
 *
 *     pest SOCKET slow         floods a channel, and reads 20 of its messages a second
 *     pest SOCKET crowd COUNT  subscribes that many times
 *     pest SOCKET dropped      has the daemon drop it, and posts until it is told so
 *
 * Each prints a line once it is a nuisance, and ends with its daemon. */
#include <pthread.h>
#include <ring.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CROWD_MAX = 1000,
    PAUSE_US = 50000,
};

static const char *socket_path;

static void require(int result)
{
    if (result == 0)
        return;
    fprintf(stderr, "pest: %s\n", ring_strerror(result));
    _exit(1);
}

static struct ring_client *connect_client(void)
{
    struct ring_client *client = NULL;
    require(ring_connect(socket_path, &client));
    return client;
}

static void announce(void)
{
    puts("ready");
    fflush(stdout);
}

/* A refusal passes, when the node is back in the ring. */
static bool post(struct ring_client *client, const char *channel, size_t size)
{
    static const char data[16384];
    int result = ring_post(client, RING_ALL, channel, data, size, 100);
    if (result != 0)
        usleep(PAUSE_US);
    return result != RING_ECLOSED;
}

static void *flood(void *client)
{
    while (post(client, "slow", 16384))
        continue;
    return NULL;
}

static void be_slow(void)
{
    struct ring_client *reader = connect_client();
    require(ring_subscribe(reader, "slow", 0));
    pthread_t thread;
    require(pthread_create(&thread, NULL, flood, connect_client()) == 0 ? 0 : RING_ENOMEM);
    announce();
    const struct ring_event *event;
    while (ring_receive(reader, RING_FOREVER, &event) == 0)
        usleep(PAUSE_US);
}

static void be_a_crowd(unsigned long count)
{
    static struct ring_client *crowd[CROWD_MAX];
    require(count > 0 && count <= CROWD_MAX ? 0 : RING_EINVAL);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
    for (unsigned i = 0; i < count; i++) {
        crowd[i] = connect_client();
        require(ring_subscribe(crowd[i], "crowd", 0));
    }
    announce();
    const struct ring_event *event;
    for (int result = 0; result != RING_ECLOSED; usleep(5 * PAUSE_US)) {
        for (unsigned i = 0; i < count; i++) {
            while ((result = ring_receive(crowd[i], 0, &event)) == 0)
                continue;
        }
    }
}

/* Its socket is the first descriptor that libring opens. A second client then takes its place. */
static void be_dropped(void)
{
    int fd = dup(STDOUT_FILENO);
    close(fd);
    struct ring_client *dropped = connect_client();
    post(dropped, "dropped", 100);
    require(shutdown(fd, SHUT_WR) == 0 ? 0 : RING_EINVAL);
    usleep(PAUSE_US);
    struct ring_client *heir = connect_client();
    announce();
    while (post(heir, "heir", 200) && post(dropped, "dropped", 100))
        usleep(PAUSE_US);
    ring_close(heir);
    ring_close(dropped);
}

int main(int argc, char **argv)
{
    socket_path = argc > 1 ? argv[1] : NULL;
    if (argc == 3 && strcmp(argv[2], "slow") == 0)
        be_slow();
    else if (argc == 4 && strcmp(argv[2], "crowd") == 0)
        be_a_crowd(strtoul(argv[3], NULL, 10));
    else if (argc == 3 && strcmp(argv[2], "dropped") == 0)
        be_dropped();
    else
        require(RING_EINVAL);
    _exit(0);
}
