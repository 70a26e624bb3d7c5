/* filler SOCKET: fill the registry with values, ended jobs and names. It stays, or the names go. */
#include <err.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/ring/registry.h"

enum {
    KEY_SIZE = 32,
    VALUE_BYTES = 500, /* so that the limits on count and on size are met at about the same time */
    JOB_COUNT = 9000,  /* more than are kept */
    COMMAND_BYTES = 1900,
    PORT_BYTES = 250,
};

/* Text that differs from one number to the next. It lasts until the next call. */
static const char *text_for(unsigned number, int size)
{
    static char text[COMMAND_BYTES + 1];
    snprintf(text, sizeof text, "%0*u", size, number);
    return text;
}

static void expect_full(int result, const char *what)
{
    if (result != RING_EFAILED || !strstr(ring_error_text(), "full"))
        errx(1, "%s: %s", what, ring_error_text());
}

static unsigned fill_values(struct ring_client *client)
{
    static char keys[RING_STEPS_MAX][KEY_SIZE];
    struct ring_step steps[RING_STEPS_MAX];
    unsigned stored = 0;
    for (unsigned count = RING_STEPS_MAX; count > 0;) {
        struct ring_bytes value = ring_text(text_for(stored, VALUE_BYTES));
        for (unsigned i = 0; i < count; i++) {
            snprintf(keys[i], KEY_SIZE, "v/%u", stored + i);
            steps[i] = (struct ring_step){ RING_PUT, ring_text(keys[i]), value, 0 };
        }
        int result = ring_kv_commit(client, steps, count, RING_FOREVER, NULL);
        if (result == 0) {
            stored += count;
        } else {
            expect_full(result, "values");
            count /= 2;
        }
    }
    return stored;
}

static void fill_jobs(struct ring_client *client)
{
    for (unsigned number = 1; number <= JOB_COUNT; number++) {
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "job/%u", number);
        json_t *job = json_pack("{s:i, s:s, s:[s, s], s:s, s:s, s:s, s:s, s:s, s:[s], s:i, s:i}",
                                "job", number, "kind", "exec", "command", "true",
                                text_for(number, COMMAND_BYTES), "origin", "a", "user", "root",
                                "state", "done", "started", "2026-01-01T00:00:00Z", "ended",
                                "2026-01-01T00:00:01Z", "nodes", "a", "processes", 1, "status", 0);
        if (ring_registry_put(client, key, job, RING_REGISTRY_HISTORY) != 0)
            errx(1, "jobs: %s", ring_error_text());
    }
}

static unsigned fill_names(struct ring_client *client)
{
    for (unsigned number = 0;; number++) {
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "name/service%u", number);
        json_t *name = json_pack("{s:i, s:s, s:s}", "job", 1, "node", "a", "port",
                                 text_for(number, PORT_BYTES));
        int result = ring_registry_put(client, key, name, 0);
        if (result != 0) {
            expect_full(result, "names");
            return number;
        }
    }
}

int main(int argc, char **argv)
{
    struct ring_client *client;
    if (argc != 2)
        errx(2, "usage: filler SOCKET");
    if (ring_connect(argv[1], &client) != 0)
        errx(1, "%s", ring_error_text());
    unsigned values = fill_values(client);
    fill_jobs(client);
    printf("%u %u\n", values, fill_names(client));
    fflush(stdout);
    pause();
    return 0;
}
