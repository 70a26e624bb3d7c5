/* Whether the caller's jobs can run on every member. */
#include "ctl/accounts.h"

#include <unistd.h>

#include "ctl/ctl.h"
#include "jobs/protocol/caller.h"
#include "jobs/protocol/result.h"
#include "jobs/protocol/supply.h"
#include "lib/base/utf8.h"

static void add(json_t *findings, const char *level, const char *text, const char *remedy)
{
    json_array_append_new(findings, json_pack("{ss ss so so*}", "check", "account", "level", level,
                                              "text", utf8_json_string(text), "remedy",
                                              remedy != NULL ? utf8_json_string(remedy) : NULL));
}

/* The question for the current directory, or for the home. Root's jobs have other ids on purpose.
 */
static void describe(const char *directory, struct bytes *question)
{
    char *path =
        directory != NULL && getuid() != 0 && chdir(directory) == 0 ? getcwd(NULL, 0) : NULL;
    if (path != NULL) {
        fields_add(question, "caller=%s", path);
        caller_describe(question);
    }
    free(path);
}

/* Returns whether all is well there. */
static bool examine(struct ring_client *client, const struct ring_member *node,
                    const struct bytes questions[2], json_t *findings)
{
    struct bytes reply = { 0 };
    struct error words;
    int fd = supply_reach(client, node->rank, SHIPMENT_SERVER);
    int result = fd >= 0 ? 0 : error_set(&words, "%s", ring_error_text());
    for (size_t i = 0; result == 0 && i < 2; i++) {
        const char *directory = fields_get(&questions[i], "caller");
        result = result_ask(fd, FRAME(AGENT_WHO, .payload = questions[i]), &reply, &words);
        uint64_t uid = fields_number(&reply, "uid"), gid = fields_number(&reply, "gid");
        if (result == 0 && directory != NULL && fields_get(&reply, "shared") != NULL &&
            (uid != getuid() || gid != getgid()))
            result =
                error_set(&words,
                          "your ids there are %" PRIu64 ":%" PRIu64 ", not %u:%u, though %.500s "
                          "is shared or shut; make them the same, with usermod -u and groupmod -g",
                          uid, gid, getuid(), getgid(), directory);
    }
    if (result < 0) {
        char *remedy = strrchr(words.text, ';');
        if (remedy != NULL)
            *remedy = '\0';
        struct error text;
        error_set(&text, "your jobs cannot work on %s: %s", node->name, words.text);
        add(findings, "problem", text.text, remedy != NULL ? remedy + 2 : "see ringd's log there");
    }
    if (fd >= 0)
        close(fd);
    bytes_clear(&reply);
    return result == 0;
}

void accounts_examine(json_t *findings)
{
    struct ring_client *client = NULL;
    struct ring_members *members = NULL;
    json_t *status = NULL;
    if (ring_connect(ctl_socket(), &client) == 0 &&
        ring_request(client, REQUEST(REQUEST_STATUS), CTL_REQUEST_TIMEOUT_MS, &status) == 0 &&
        strcmp(text_at(status, "job_user"), "submitter") == 0 &&
        ring_members_get(client, CTL_REQUEST_TIMEOUT_MS, &members) == 0 && members->quorate) {
        struct bytes questions[2] = { 0 };
        describe(".", &questions[0]);
        describe(getenv("HOME"), &questions[1]);
        bool all = true;
        for (size_t i = 0; i < members->count; i++)
            all &= examine(client, &members->members[i], questions, findings);
        if (all)
            add(findings, "ok",
                "your jobs have an account on every member, with your ids wherever "
                "this directory or your home is shared",
                NULL);
        bytes_clear(&questions[0]);
        bytes_clear(&questions[1]);
    }
    ring_members_destroy(members);
    json_decref(status);
    ring_close(client);
}
