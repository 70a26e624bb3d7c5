/* Which ranks ROMIO makes aggregators when a file is opened. */
#include "io/model/aggregators.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

struct choice {
    const char *const *hosts;
    bool *spent; /* of each rank: whether its host has had its turn */
    int ranks;
    int limit;
    int *chosen;
    int count;
};

/* A host has one turn, in which its lowest ranks are taken. */
static void take_from_host(struct choice *choice, const char *name, size_t length, long wanted)
{
    for (int rank = 0; rank < choice->ranks; rank++) {
        const char *host = choice->hosts[rank];
        if (choice->spent[rank] || strncmp(host, name, length) != 0 || host[length] != '\0')
            continue;
        choice->spent[rank] = true;
        if (wanted-- > 0 && choice->count < choice->limit)
            choice->chosen[choice->count++] = rank;
    }
}

static void take_from_each_host(struct choice *choice, long wanted)
{
    for (int rank = 0; rank < choice->ranks && choice->count < choice->limit; rank++) {
        const char *host = choice->hosts[rank];
        if (!choice->spent[rank])
            take_from_host(choice, host, strlen(host), wanted < 0 ? 1 : wanted);
    }
}

/* Read what follows a name, up to the next one: nothing, or ":COUNT". Returns -1 if it
 * is broken. */
static long read_count(const char **cursor, int limit)
{
    const char *text = *cursor;
    long count = 1;
    if (*text == ':') {
        text++;
        size_t length = strcspn(text, ":,");
        if (text[0] == '*' && length > 1) {
            *cursor = text;
            return -1;
        }
        char *end;
        count = (int)strtol(text, &end, 10);
        if (text[0] == '*')
            count = limit;
        else if (end != text + length)
            count = 1;
        text += length;
        if (length == 0 || *text == ':')
            count = -1;
    }
    *cursor = *text == '\0' ? text : text + 1;
    return count;
}

int io_aggregators_choose(const char *config_list, const char *const *hosts, int ranks, int limit,
                          int *chosen)
{
    limit = MIN(limit, ranks);
    if (strcmp(config_list, "*:*") == 0) {
        for (int rank = 0; rank < limit; rank++)
            chosen[rank] = rank;
        return limit;
    }

    struct choice choice = { hosts, calloc((size_t)ranks, sizeof(bool)), ranks, limit, chosen, 0 };
    if (choice.spent == NULL)
        return -1;
    const char *cursor = config_list;
    while (choice.count < limit) {
        const char *name = cursor;
        size_t length = strcspn(name, ":,");
        if (length == 0 || (name[0] == '*' && length > 1))
            break;
        cursor += length;
        long wanted = read_count(&cursor, limit);
        if (name[0] == '*')
            take_from_each_host(&choice, wanted);
        else
            take_from_host(&choice, name, length, wanted);
    }
    free(choice.spent);
    return choice.count;
}

int io_aggregators_parse(const char *hint, int ranks, int count, int *listed)
{
    int found = 0;
    while (hint != NULL && found < count) {
        char *end;
        long rank = strtol(hint, &end, 10);
        if (end == hint || *end != ' ' || rank < 0 || rank >= ranks)
            break;
        listed[found++] = (int)rank;
        hint = end + 1;
    }
    return found;
}

bool io_aggregators_complete(const char *config_list, const char *const *hosts, int ranks,
                             int known, int count, int *listed)
{
    int *chosen = calloc((size_t)count, sizeof *chosen);
    bool agrees = chosen != NULL && config_list != NULL &&
                  io_aggregators_choose(config_list, hosts, ranks, count, chosen) == count &&
                  memcmp(chosen, listed, (size_t)known * sizeof *chosen) == 0;
    if (agrees)
        memcpy(listed, chosen, (size_t)count * sizeof *chosen);
    free(chosen);
    return agrees;
}
