/* Requests by way of the agent. */
#include "jobs/pmix/agent.h"

#include <err.h>
#include <pthread.h>
#include <sodium.h>
#include <stdarg.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "jobs/protocol/pmi_format.h"
#include "lib/base/alloc.h"
#include "lib/base/frame.h"
#include "lib/base/util.h"

#define BASE64 sodium_base64_VARIANT_ORIGINAL

enum {
    PAUSE_MAX_MS = 200,
};

struct question {
    LIST_ENTRY(question) link;
    uint64_t tag;
    pthread_cond_t heard;
    bool answered;
    struct bytes answer;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of the next two */
static LIST_HEAD(, question) questions;
static uint64_t tags;
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

static void hear(const struct frame *frame)
{
    pthread_mutex_lock(&lock);
    struct question *question;
    LIST_FOREACH (question, &questions, link) {
        if (question->tag != frame->number)
            continue;
        if (frame->payload.size > 0)
            pmi_parse_answer(frame->payload.data, frame->payload.size, &question->answer);
        question->answered = true;
        pthread_cond_signal(&question->heard);
    }
    pthread_mutex_unlock(&lock);
}

void agent_listen(void)
{
    struct bytes queue = { 0 }, body;
    for (ssize_t size; (size = read(STDIN_FILENO, bytes_reserve(&queue, AGENT_CHUNK_BYTES),
                                    AGENT_CHUNK_BYTES)) > 0;) {
        queue.size += (size_t)size;
        for (struct frame frame; frame_take(&queue, SIZE_MAX, &body) == FRAME_WHOLE &&
                                 frames_parse(body.data, body.size, &frame);)
            hear(&frame);
    }
    _exit(EXIT_SUCCESS);
}

static void send_frame(const struct frame *frame)
{
    struct bytes out = { 0 };
    frames_append(&out, frame);
    pthread_mutex_lock(&sending);
    for (ssize_t sent; out.size > 0; bytes_consume(&out, (size_t)sent)) {
        sent = send(STDIN_FILENO, out.data, out.size, MSG_NOSIGNAL);
        if (sent < 0)
            _exit(EXIT_SUCCESS);
    }
    pthread_mutex_unlock(&sending);
    bytes_clear(&out);
}

void agent_complain(uint32_t process, const char *text)
{
    send_frame(FRAME(AGENT_STDERR, process,
                     .payload = frames_bytes(text, MIN(strlen(text), (size_t)AGENT_CHUNK_BYTES))));
}

static struct bytes ask_once(uint32_t process, const char *text)
{
    struct question question = { .heard = PTHREAD_COND_INITIALIZER };
    pthread_mutex_lock(&lock);
    question.tag = ++tags;
    LIST_INSERT_HEAD(&questions, &question, link);
    pthread_mutex_unlock(&lock);

    /* The coordinator refuses one that is too long by its first bytes. */
    send_frame(FRAME(AGENT_REQUEST, process, question.tag,
                     frames_bytes(text, MIN(strlen(text), AGENT_REQUEST_MAX + 1UL))));

    pthread_mutex_lock(&lock);
    while (!question.answered)
        pthread_cond_wait(&question.heard, &lock);
    LIST_REMOVE(&question, link);
    pthread_mutex_unlock(&lock);
    return question.answer;
}

struct bytes agent_ask(uint32_t process, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    struct bytes answer = ask_once(process, must(text));
    for (unsigned pause_ms = 0; answer.size == 0 && process == AGENT_ANY_PROCESS;) {
        agent_pause(&pause_ms);
        answer = ask_once(process, text);
    }
    free(text);
    return answer;
}

bool agent_agreed(struct bytes answer)
{
    bool agreed = fields_get(&answer, "rc") != NULL && strcmp(fields_get(&answer, "rc"), "0") == 0;
    bytes_clear(&answer);
    return agreed;
}

void agent_begin(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, work, argument);
    if (failure != 0)
        errx(EXIT_FAILURE, "cannot start a thread: %s", strerror(failure));
    pthread_detach(thread);
}

void agent_pause(unsigned *pause_ms)
{
    *pause_ms = MIN(*pause_ms + *pause_ms / 4 + 1, (unsigned)PAUSE_MAX_MS);
    usleep(*pause_ms * 1000);
}

char *agent_encode(const void *data, size_t size)
{
    size_t room = sodium_base64_encoded_len(size, BASE64);
    char *word = must(malloc(room));
    sodium_bin2base64(word, room, data, size, BASE64);
    return word;
}

void agent_decode(const char *words, struct bytes *data)
{
    for (size_t length, size; *(words += strspn(words, ",")) != '\0'; words += length) {
        length = strcspn(words, ",");
        if (sodium_base642bin((unsigned char *)bytes_reserve(data, length), length, words, length,
                              NULL, &size, NULL, BASE64) == 0)
            data->size += size;
    }
}
