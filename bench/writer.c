/* writer SOCKET KEY VALUE: store the value again as soon as the last write is confirmed. */
#include <err.h>
#include <ring.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: writer SOCKET KEY VALUE");
    struct ring_client *client;
    int result = ring_connect(argv[1], &client);
    while (result == 0)
        result = ring_kv_put(client, ring_text(argv[2]), ring_text(argv[3]), RING_FOREVER, NULL);
    errx(1, "%s", ring_error_text());
}
