/* A slow cable between two new tap devices, since not every kernel has netem.
 * Usage: wire NEAR FAR DELAY_US MEGABITS. Frames from NEAR reach FAR after the delay, and no faster
 * than the rate unless that is 0; the other way they pass at once. It prints "ready" once the
 * devices exist. TCP's large segments stay whole, which keeps its cost in CPU time low. */
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    FRAME_MAX = 66 * 1024,
    QUEUE_FRAMES = 512,
};

struct frame {
    uint64_t due_us;
    size_t size;
    char bytes[FRAME_MAX];
};

static struct frame queue[QUEUE_FRAMES];
static uint64_t head; /* the next frame to leave */
static uint64_t tail;

static int open_tap(const char *name)
{
    struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
    text_copy(request.ifr_name, sizeof(request.ifr_name), name);
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0 ||
        ioctl(fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6) < 0)
        err(1, "cannot make the tap device %s", name);
    return fd;
}

static bool take(int fd, struct frame *frame)
{
    ssize_t size = read(fd, frame->bytes, sizeof(frame->bytes));
    frame->size = (size_t)size;
    return size > 0;
}

/* A device that is not up yet loses the frame, as a cable would. */
static bool put(int fd, const struct frame *frame)
{
    return write(fd, frame->bytes, frame->size) > 0;
}

int main(int argc, char **argv)
{
    uint64_t delay_us = 0;
    uint64_t megabits = 0;
    if (argc != 5 || !text_to_number(argv[3], 0, 500000, &delay_us) ||
        !text_to_number(argv[4], 0, INT32_MAX, &megabits))
        errx(2, "usage: wire NEAR FAR DELAY_US MEGABITS");
    int near = open_tap(argv[1]);
    int far = open_tap(argv[2]);
    prctl(PR_SET_TIMERSLACK, 1);
    puts("ready");
    fflush(stdout);

    uint64_t busy_until_us = 0;
    for (;;) {
        static struct frame incoming;
        while (take(far, &incoming))
            put(near, &incoming);
        while (tail - head < QUEUE_FRAMES && take(near, &queue[tail % QUEUE_FRAMES])) {
            struct frame *frame = &queue[tail++ % QUEUE_FRAMES];
            uint64_t now_us = clock_now_us();
            busy_until_us =
                MAX(busy_until_us, now_us) + (megabits ? frame->size * 8 / megabits : 0);
            frame->due_us = busy_until_us + delay_us;
        }
        while (head < tail && queue[head % QUEUE_FRAMES].due_us <= clock_now_us())
            put(far, &queue[head++ % QUEUE_FRAMES]);

        int64_t wait_us = (int64_t)(queue[head % QUEUE_FRAMES].due_us - clock_now_us());
        struct timespec timeout = { .tv_nsec = MIN(MAX(wait_us, 0), 999999) * 1000 };
        struct pollfd fds[] = {
            { .fd = far, .events = POLLIN },
            { .fd = near, .events = tail - head < QUEUE_FRAMES ? POLLIN : 0 },
        };
        ppoll(fds, COUNT_OF(fds), head < tail ? &timeout : NULL, NULL);
    }
}
