/* One end of a tunnel: frames in and out of a socket, never blocking. */
#include "jobs/protocol/wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BURST_BYTES = 4 * AGENT_CHUNK_BYTES,
};

struct __attribute__((packed)) header {
    uint32_t size;
    uint32_t process;
    uint8_t type;
};

void wire_send(struct wire *wire, enum agent_frame type, uint32_t process, const void *data,
               size_t size)
{
    if (wire->fd < 0)
        return;
    struct header header = { htonl((uint32_t)size), htonl(process), (uint8_t)type };
    bytes_append(&wire->out, &header, sizeof header);
    bytes_append(&wire->out, data, size);
}

void wire_send_fields(struct wire *wire, enum agent_frame type, uint32_t process,
                      struct bytes *fields)
{
    wire_send(wire, type, process, fields->data, fields->size);
    bytes_clear(fields);
}

bool wire_is_busy(const struct wire *wire)
{
    return wire->out.size >= BURST_BYTES;
}

void wire_flush(struct wire *wire)
{
    if (wire->out.size == 0)
        return;
    ssize_t sent = send(wire->fd, wire->out.data, wire->out.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0)
        bytes_consume(&wire->out, (size_t)sent);
    else if (errno != EAGAIN)
        bytes_clear(&wire->out);
}

static bool peek_header(const struct wire *wire, struct header *header)
{
    if (wire->in.size < sizeof *header)
        return false;
    memcpy(header, wire->in.data, sizeof *header);
    header->size = ntohl(header->size);
    header->process = ntohl(header->process);
    return true;
}

bool wire_fill(struct wire *wire)
{
    ssize_t got = recv(wire->fd, bytes_reserve(&wire->in, BURST_BYTES), BURST_BYTES, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && errno == EAGAIN;
    wire->in.size += (size_t)got;
    struct header header;
    return !peek_header(wire, &header) || header.size <= AGENT_PAYLOAD_MAX;
}

bool wire_next(struct wire *wire, struct frame *frame)
{
    struct header header;
    if (!peek_header(wire, &header) || wire->in.size - sizeof header < header.size)
        return false;
    *frame = (struct frame){
        .type = header.type,
        .process = header.process,
        .payload = { .data = wire->in.data + sizeof header, .size = header.size },
    };
    bytes_consume(&wire->in, sizeof header + header.size);
    return true;
}

void wire_close(struct wire *wire)
{
    if (wire->fd >= 0)
        close(wire->fd);
    bytes_clear(&wire->in);
    bytes_clear(&wire->out);
    wire->fd = -1;
}
