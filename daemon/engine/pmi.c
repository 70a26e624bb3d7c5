/* A PMI-1 server for one process. */
#include "daemon/engine/pmi.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/util.h"

enum {
    ENTRIES_MAX = 64,
    VALUE_MAX = 1024,
};

static const struct {
    const char *command;
    const char *answer;
} fixed_answers[] = {
    { "init", "response_to_init pmi_version=1 pmi_subversion=1 rc=0" },
    { "get_maxes", "maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024" },
    { "get_appnum", "appnum rc=0 appnum=0" },
    { "get_universe_size", "universe_size rc=0 size=1" },
    { "barrier_in", "barrier_out" },
    { "finalize", "finalize_ack" },
};

void pmi_open(struct pmi *pmi, const char *kvs_name)
{
    *pmi = (struct pmi){ kvs_name, json_object(), json_object() };
}

void pmi_close(struct pmi *pmi)
{
    json_decref(pmi->values);
    json_decref(pmi->ports);
    *pmi = (struct pmi){ 0 };
}

static json_t *split_fields(char *line)
{
    json_t *fields = json_object();
    char *rest;
    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *equals = strchr(word, '=');
        if (equals && strlen(equals + 1) <= VALUE_MAX) {
            *equals = '\0';
            json_object_set_new(fields, word, json_string(equals + 1));
        }
    }
    return fields;
}

static void store(char *answer, const char *reply, json_t *table, const char *key, json_t *value)
{
    bool stored = json_object_size(table) < ENTRIES_MAX && json_object_set(table, key, value) == 0;
    text_append(answer, PMI_LINE_MAX, "%s rc=%s", reply, stored ? "0" : "1 msg=refused");
}

static void fetch(char *answer, const char *reply, const char *field, const json_t *value)
{
    if (value)
        text_append(answer, PMI_LINE_MAX, "%s rc=0 %s=%s", reply, field, json_string_value(value));
    else
        text_append(answer, PMI_LINE_MAX, "%s rc=1 msg=not_found", reply);
}

bool pmi_answer(struct pmi *pmi, char *line, char answer[PMI_LINE_MAX])
{
    static const char prefix[] = "cmd=";
    json_t *fields = split_fields(line);
    const char *command = "";
    const char *key = "";
    const char *service = "";
    json_unpack(fields, "{s?s, s?s, s?s}", "cmd", &command, "key", &key, "service", &service);
    text_copy(answer, PMI_LINE_MAX, prefix);

    for (size_t i = 0; i < COUNT_OF(fixed_answers); i++) {
        if (strcmp(command, fixed_answers[i].command) == 0)
            text_append(answer, PMI_LINE_MAX, "%s", fixed_answers[i].answer);
    }
    if (strcmp(command, "get_my_kvsname") == 0)
        text_append(answer, PMI_LINE_MAX, "my_kvsname rc=0 kvsname=%s", pmi->kvs_name);
    else if (strcmp(command, "put") == 0)
        store(answer, "put_result", pmi->values, key, json_object_get(fields, "value"));
    else if (strcmp(command, "get") == 0)
        fetch(answer, "get_result", "value", json_object_get(pmi->values, key));
    else if (strcmp(command, "publish_name") == 0)
        store(answer, "publish_result", pmi->ports, service, json_object_get(fields, "port"));
    else if (strcmp(command, "lookup_name") == 0)
        fetch(answer, "lookup_result", "port", json_object_get(pmi->ports, service));
    json_decref(fields);

    bool answered = strcmp(answer, prefix) != 0;
    text_append(answer, PMI_LINE_MAX, "\n");
    return answered;
}
