/* A site that the queue has granted. */
#include "jobs/agent/grant.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "jobs/agent/leftovers.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

static bool write_mark(int fd, off_t offset, const char *text)
{
    char mark[RECORD_ID_SIZE] = "";
    text_copy(mark, sizeof mark, text);
    return pwrite(fd, mark, sizeof mark, offset) == sizeof mark;
}

/* A slot goes to its next site only once the end of the last is on disk, so one id is enough. */
enum grant_claim grant_claim(const struct bytes *node, const json_t *grant, struct error *error)
{
    const char *state = fields_get(node, "state"), *id = text_at(grant, "id");
    char path[PATH_MAX] = "", mark[RECORD_ID_SIZE + 1] = "";
    text_append(path, sizeof path, "%s/started", state);
    json_int_t slot = json_integer_value(json_array_get(json_object_get(grant, "slots"), 0));
    off_t offset = (slot + 1) * RECORD_ID_SIZE;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ssize_t size = pread(fd, mark, RECORD_ID_SIZE, offset);

    enum grant_claim claim = GRANT_CLAIMED;
    if (strcmp(mark, id) == 0 || json_is_true(json_object_get(grant, "begun"))) {
        leftovers_kill_marked(id);
        error_set(error,
                  "the job's processes there are gone; it has restarted, or its agent was killed");
        claim = GRANT_SPENT;
    } else if (size < 0 || (size == 0 && !write_mark(fd, 0, GRANT_HEADER)) ||
               !write_mark(fd, offset, id) || fdatasync(fd) != 0 ||
               (size == 0 && file_sync(state) != 0)) {
        error_set(error, "cannot write %s: %s", path, strerror(errno));
        write_mark(fd, offset, "");
        claim = GRANT_FAILED;
    }
    if (fd >= 0)
        close(fd);
    return claim;
}

int grant_get_deposit(const struct bytes *node, const char *id, struct supply *supply,
                      struct error *error)
{
    const char *state = fields_get(node, "state");
    if (id == NULL)
        return error_set(error, "no deposit is named");
    if (deposit_load(state, id, supply))
        return 0;
    struct ring_client *client;
    if (ring_connect(fields_get(node, "socket"), &client) != 0) {
        error_set(error, "%s", ring_error_text());
        return DEPOSIT_LATER;
    }
    int result = deposit_get(client, state, id, supply, error);
    ring_close(client);
    return result;
}

int grant_get(const struct bytes *node, const json_t *grant, const char *name,
              struct supply *supply, struct error *error)
{
    const char *id = text_at(json_object_get(grant, "deposits"), name);
    supply_clear(supply);
    return id[0] != '\0' ? grant_get_deposit(node, id, supply, error) : 0;
}

void grant_describe(const json_t *grant, struct bytes *setup)
{
    fields_add(setup, "job=%" PRIu64, record_job_of_site(text_at(grant, "id")));
    size_t i;
    const json_t *number;
    json_array_foreach (json_object_get(grant, "slots"), i, number)
        fields_add(setup, "slot=%lld", json_integer_value(number));
    json_array_foreach (json_object_get(grant, "gpus"), i, number)
        fields_add(setup, "gpu=%lld", json_integer_value(number));
}
