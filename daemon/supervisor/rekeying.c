/* Replacing the ring's key, on request. */
#include "daemon/supervisor/rekeying.h"

static json_t *names(const struct view *view, unsigned first, unsigned end)
{
    json_t *list = json_array();
    for (unsigned i = first; i < end; i++)
        json_array_append_new(list, json_string(view->nodes[i].name));
    return list;
}

static void report(void *context, struct local_client *client)
{
    const struct rekey *rekey = context;
    const struct view *view = rekey->view;
    if (rekey->step != REKEY_IDLE)
        return;
    if (rekey->failure.text[0] != '\0')
        local_fail(client, "%s", rekey->failure.text);
    else
        local_reply(client, json_pack("{s:I, s:o, s:o}", "view", view->number + 1, "members",
                                      names(view, 0, view->member_count), "absent",
                                      names(view, view->member_count, view->count)));
}

void rekeying_serve(struct rekey *rekey, struct local_client *client)
{
    struct error error;
    if (rekey_begin(rekey, &error) == 0)
        local_defer(client, report, rekey);
    else
        local_fail(client, "%s", error.text);
}
