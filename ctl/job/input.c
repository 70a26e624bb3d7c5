/* ringctl's standard input while a job runs. */
#include "ctl/job/input.h"

#include <errno.h>
#include <unistd.h>

#include "ctl/job/standard.h"
#include "jobs/protocol/frames.h"
#include "lib/base/util.h"

/* An error is the end of input too: in the background, a terminal answers EIO. */
static int on_readable(sd_event_source *source, int fd, uint32_t ready, void *context)
{
    (void)source;
    (void)fd;
    (void)ready;
    struct input *input = context;
    char data[AGENT_CHUNK_BYTES];
    ssize_t size = read(STDIN_FILENO, data, sizeof data);
    if (size < 0 && errno == EAGAIN)
        return 0;
    coordinator_send_input(input->coordinator, input->reader, data, (size_t)MAX(size, 0));
    if (size > 0)
        input->sent += (size_t)size;
    else
        input->reader = NULL;
    return 0;
}

void input_watch(struct input *input, sd_event *loop)
{
    bool wanted = input->reader != NULL && input->reader->state == PROCESS_RUNNING &&
                  !coordinator_is_busy(input->coordinator, input->reader) &&
                  input->sent - input->taken < AGENT_INPUT_WINDOW;
    standard_watch(loop, &input->source, wanted, STDIN_FILENO, EPOLLIN, on_readable, input);
}

void input_clear(struct input *input)
{
    input->source = sd_event_source_disable_unref(input->source);
}
