/* Putting a question to an agent. */
#include "jobs/protocol/ask.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "lib/base/frame.h"
#include "lib/base/util.h"

#define SILENT "it does not answer"

static bool move(int fd, short direction, char *data, size_t size, int timeout_ms)
{
    while (size > 0) {
        if (poll(&(struct pollfd){ fd, direction, 0 }, 1, timeout_ms) == 0)
            return false;
        ssize_t moved = direction == POLLOUT ? send(fd, data, size, MSG_NOSIGNAL | MSG_DONTWAIT)
                                             : recv(fd, data, size, MSG_DONTWAIT);
        if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
            return false;
        data += MAX(moved, 0);
        size -= (size_t)MAX(moved, 0);
    }
    return true;
}

int ask_read(int fd, void *data, size_t size, struct error *error)
{
    return move(fd, POLLIN, data, size, ASK_SILENCE_MS) ? 0 : error_set(error, SILENT);
}

int ask_agent(int fd, const struct frame *question, int timeout_ms, struct frame *reply,
              struct error *error)
{
    char head[FRAME_HEADER_BYTES + AGENT_HEADER_BYTES];
    frames_write_head(head, question);
    if (!move(fd, POLLOUT, head, sizeof head, timeout_ms) ||
        !move(fd, POLLOUT, question->payload.data, question->payload.size, timeout_ms) ||
        !move(fd, POLLIN, head, sizeof head, timeout_ms) ||
        frame_read_header(head) > AGENT_HEADER_BYTES + AGENT_PAYLOAD_MAX ||
        !frames_parse(head + FRAME_HEADER_BYTES, frame_read_header(head), reply) ||
        reply->type != AGENT_REPLY)
        return error_set(error, SILENT);
    reply->payload.data = NULL;
    if (reply->process == 0)
        return 0;
    *error = (struct error){ "" };
    ask_read(fd, error->text, MIN(reply->payload.size, sizeof error->text - 1), error);
    return -1;
}
