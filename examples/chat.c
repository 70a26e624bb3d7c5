/* A chat room on libring: every line typed on any node appears on all, in one order. It shows a
 * subscription, a confirmed send, and the ring's descriptor in a poll loop. It needs no MPI.
 *
 *     cc chat.c $(pkg-config --cflags --libs ring) -o chat && ./chat */
#include <ctype.h>
#include <poll.h>
#include <ring.h>
#include <stdio.h>
#include <string.h>

#define CHANNEL "chat"

static void show(const struct ring_event *event)
{
    if (event->kind == RING_EVENT_VIEW) {
        printf("* %zu in the ring\n", event->rank_count);
    } else if (event->kind == RING_EVENT_GAP) {
        puts("* some lines may be missing here");
    } else if (event->kind == RING_EVENT_MESSAGE) {
        const unsigned char *text = event->data;
        printf("%d: ", event->from);
        for (size_t i = 0; i < event->size; i++)
            putchar(iscntrl(text[i]) ? '?' : text[i]);
        putchar('\n');
    }
    fflush(stdout);
}

/* The descriptor is good for waiting only once ring_receive() has found nothing. */
static int show_all(struct ring_client *client)
{
    const struct ring_event *event;
    int result;
    while ((result = ring_receive(client, 0, &event)) == 0)
        show(event);
    return result == RING_ETIMEOUT ? 0 : result;
}

static int chat(struct ring_client *client)
{
    struct pollfd sources[] = { { 0, POLLIN, 0 }, { ring_fd(client), POLLIN, 0 } };
    int result = sources[1].fd < 0 ? sources[1].fd : 0;
    setvbuf(stdin, NULL, _IONBF, 0); /* or lines could wait in a buffer that poll() cannot see */
    while (result == 0 && (result = show_all(client)) == 0) {
        char line[4096];
        if (poll(sources, 2, -1) <= 0 || sources[0].revents == 0)
            continue;
        if (!fgets(line, sizeof line, stdin))
            break;
        result = ring_send(client, RING_ALL, CHANNEL, line, strcspn(line, "\r\n"), RING_FOREVER);
    }
    return result;
}

int main(void)
{
    struct ring_client *client;
    int result = ring_connect(NULL, &client);
    if (result == 0)
        result = ring_subscribe(client, CHANNEL, 0);
    if (result == 0)
        result = chat(client);
    if (result != 0)
        fprintf(stderr, "chat: %s\n", ring_error_text());
    ring_close(client);
    return result != 0;
}
