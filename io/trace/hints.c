/* MPI's hints, as JSON objects of strings. */
#include "io/trace/hints.h"

#include <string.h>

#include "lib/base/utf8.h"

enum {
    COUNTERS = 256,
};

/* Handles that share a counter are merely read more often. */
static _Atomic uint64_t edits[COUNTERS];

void hints_edited(unsigned info)
{
    edits[info % COUNTERS]++;
}

static uint64_t edits_of(MPI_Info info)
{
    return edits[(unsigned)(uintptr_t)info % COUNTERS];
}

static int count_of(MPI_Info info)
{
    int count = 0;
    if (info != MPI_INFO_NULL)
        PMPI_Info_get_nkeys(info, &count);
    return count;
}

static bool look_up(MPI_Info info, const char *key, char value[MPI_MAX_INFO_VAL + 1])
{
    int found = 0;
    PMPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    return found;
}

json_t *hints_of(MPI_Info info)
{
    json_t *hints = json_object();
    for (int i = 0, count = count_of(info); i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1] = "";
        char value[MPI_MAX_INFO_VAL + 1];
        PMPI_Info_get_nthkey(info, i, key);
        if (!look_up(info, key, value))
            continue;
        json_t *name = utf8_json_string(key);
        json_object_set_new(hints, json_string_value(name), utf8_json_string(value));
        json_decref(name);
    }
    return hints;
}

json_t *hints_in_effect(MPI_File file)
{
    MPI_Info info;
    if (PMPI_File_get_info(file, &info) != MPI_SUCCESS)
        return NULL;
    json_t *hints = hints_of(info);
    PMPI_Info_free(&info);
    return hints;
}

static bool holds(MPI_Info info, json_t *hints)
{
    if ((size_t)count_of(info) != json_object_size(hints))
        return false;
    const char *key;
    json_t *expected;
    json_object_foreach (hints, key, expected) {
        char value[MPI_MAX_INFO_VAL + 1];
        /* Escapes can make a key too long to be asked for. */
        if (strlen(key) >= MPI_MAX_INFO_KEY || !look_up(info, key, value) ||
            strcmp(value, json_string_value(expected)) != 0)
            return false;
    }
    return true;
}

void hints_memo_set(struct hints_memo *memo, MPI_Info info, json_t *hints)
{
    json_decref(memo->hints);
    *memo = (struct hints_memo){ json_incref(hints), info, edits_of(info) };
}

bool hints_memo_matches(struct hints_memo *memo, MPI_Info info)
{
    bool untouched = info == memo->info && edits_of(info) == memo->edits;
    if (memo->hints == NULL || !(untouched || holds(info, memo->hints)))
        return false;
    memo->info = info;
    memo->edits = edits_of(info);
    return true;
}
