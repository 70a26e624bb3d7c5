/* Which member of the ring each process of a job runs on. */
#include "jobs/core/placement.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/core/ranges.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

/* How well a host as written fits a member. The best fit wins, unless two members share it. */
enum fit {
    FIT_NONE,
    FIT_SHORT_NAME, /* one is the other with a domain added */
    FIT_ADDRESS,
    FIT_NAME,
};

void placement_member_host(const struct ring_member *member, char *host, size_t size)
{
    const char *address = member->address;
    bool bracketed = address[0] == '[';
    address += bracketed;
    snprintf(host, size, "%.*s", (int)strcspn(address, bracketed ? "]" : ":"), address);
}

static bool parse_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){ 0 };
    return inet_pton(AF_INET6, text, address) == 1 || inet_pton(AF_INET, text, address) == 1;
}

static bool is_short_form(const char *name, const char *full)
{
    size_t length = strlen(name);
    return strncasecmp(name, full, length) == 0 && full[length] == '.';
}

static enum fit fit_of(const struct ring_members *members, const struct ring_member *member,
                       const char *host)
{
    if (strcasecmp(host, member->name) == 0)
        return FIT_NAME;
    bool is_self = member->rank == members->rank;
    struct in6_addr wanted, actual;
    if (parse_address(host, &wanted)) {
        char text[INET6_ADDRSTRLEN];
        placement_member_host(member, text, sizeof text);
        if (parse_address(text, &actual) && IN6_ARE_ADDR_EQUAL(&wanted, &actual))
            return FIT_ADDRESS;
        bool is_loopback = strcmp(host, "127.0.0.1") == 0 || IN6_IS_ADDR_LOOPBACK(&wanted);
        return is_self && is_loopback ? FIT_SHORT_NAME : FIT_NONE;
    }
    if (is_self && strcasecmp(host, "localhost") == 0)
        return FIT_ADDRESS;
    return is_short_form(host, member->name) || is_short_form(member->name, host) ? FIT_SHORT_NAME
                                                                                  : FIT_NONE;
}

static int not_a_member(const struct ring_members *members, const char *node, struct error *error)
{
    error_set(error, "\"%s\" is not in the ring, whose members are", node);
    for (size_t i = 0; i < members->count; i++) {
        if (strlen(error->text) > sizeof error->text / 2) {
            text_append(error->text, sizeof error->text, " and %zu more (see \"ringctl status\")",
                        members->count - i);
            break;
        }
        text_append(error->text, sizeof error->text, "%s %s", i > 0 ? "," : "",
                    members->members[i].name);
    }
    return -1;
}

int placement_find(const struct ring_members *members, const char *host, size_t *index,
                   struct error *error)
{
    enum fit best = FIT_NONE;
    const char *rival = NULL;
    for (size_t i = 0; i < members->count; i++) {
        enum fit fit = fit_of(members, &members->members[i], host);
        if (fit > best) {
            best = fit;
            *index = i;
            rival = NULL;
        } else if (fit == best) {
            rival = members->members[i].name;
        }
    }
    if (best == FIT_NONE)
        return not_a_member(members, host, error);
    if (rival != NULL)
        return error_set(error, "\"%s\" could be %s or %s; write the node's name in full", host,
                         members->members[*index].name, rival);
    return 0;
}

/* The longest full name by which each member has been named, so far. */
struct alias {
    char name[HOSTFILE_NAME_MAX + 1];
};

/* A member called "a" fits a.one.org and a.two.org, but they are not one machine. */
static int find_once(const struct ring_members *members, const char *host, struct alias *aliases,
                     size_t *index, struct error *error)
{
    if (placement_find(members, host, index, error) < 0)
        return -1;
    const char *name = members->members[*index].name;
    char *alias = aliases[*index].name;
    if (!is_short_form(name, host) || strcasecmp(alias, host) == 0 || is_short_form(host, alias))
        return 0;
    if (alias[0] != '\0' && !is_short_form(alias, host))
        return error_set(error,
                         "\"%s\" and \"%s\" would both be the member %s; name each as \"ringctl "
                         "status\" does",
                         alias, host, name);
    text_copy(alias, sizeof aliases->name, host);
    return 0;
}

static bool parse_ranks(const char *item, uint64_t *first, uint64_t *last)
{
    char copy[32];
    if (!text_copy(copy, sizeof copy, item))
        return false;
    char *second = copy;
    strsep(&second, "-");
    return text_to_number(copy, 0, INT_MAX, first) &&
           text_to_number(second != NULL ? second : copy, 0, INT_MAX, last);
}

struct choice {
    const struct ring_members *members;
    struct alias *aliases;
    bool *chosen;
    bool excluding;
};

/* Ranks are never reused, so a range may have holes; it need only hold some member. */
static int choose_item(void *context, const char *item, struct error *error)
{
    const struct choice *choice = context;
    const struct ring_members *members = choice->members;
    uint64_t first, last;
    bool any = false, are_ranks = parse_ranks(item, &first, &last);
    for (size_t i = 0; are_ranks && i < members->count; i++) {
        uint64_t rank = (uint64_t)members->members[i].rank;
        if (first <= rank && rank <= last) {
            choice->chosen[i] = !choice->excluding;
            any = true;
        }
    }
    if (any)
        return 0;
    size_t index = 0;
    if (find_once(members, item, choice->aliases, &index, error) < 0)
        return -1;
    choice->chosen[index] = !choice->excluding;
    return 0;
}

/* Apply the exclusions, or the other items. Returns how many there are, or -1. */
static int choose_items(struct choice *choice, const char *set, struct error *error)
{
    int count = 0;
    for (size_t length; *(set += strspn(set, ", ")) != '\0'; set += length) {
        length = ranges_span(set, ", ");
        bool excluding = *set == PLACEMENT_EXCLUSION;
        char item[RANGES_NAME_MAX + 2];
        snprintf(item, sizeof item, "%.*s", (int)length - excluding, set + excluding);
        if (excluding == choice->excluding && ranges_expand(item, choose_item, choice, error) < 0)
            return -1;
        count += excluding == choice->excluding;
    }
    return count;
}

static int choose_set(const struct ring_members *members, const char *set, bool *chosen,
                      struct error *error)
{
    struct choice choice = { members, calloc(members->count + 1, sizeof *choice.aliases), chosen,
                             false };
    if (choice.aliases == NULL)
        return error_set(error, "out of memory");
    int count = choose_items(&choice, set, error);
    if (count == 0 && strchr(set, PLACEMENT_EXCLUSION) != NULL)
        memset(chosen, true, members->count);
    choice.excluding = true;
    if (count >= 0)
        count = choose_items(&choice, set, error);
    free(choice.aliases);
    return MIN(count, 0);
}

static int allocate(size_t count, struct placement *out, struct error *error)
{
    if (count == 0)
        return error_set(error, "no node is chosen; name some, as in \"0-2,gpu1\"");
    if (count > PLACEMENT_PROCESSES_MAX)
        return error_set(error, "%zu processes are more than a job's limit of %d", count,
                         PLACEMENT_PROCESSES_MAX);
    out->nodes = calloc(count, sizeof(const struct ring_member *));
    return out->nodes != NULL ? 0 : error_set(error, "out of memory");
}

int placement_deal(const struct ring_members *members, const char *set, size_t count,
                   struct placement *out, struct error *error)
{
    *out = (struct placement){ 0 };
    bool *chosen = calloc(members->count + 1, sizeof *chosen);
    if (chosen == NULL)
        return error_set(error, "out of memory");
    int result = set != NULL ? choose_set(members, set, chosen, error) : 0;
    size_t nodes = 0;
    for (size_t i = 0; i < members->count; i++) {
        chosen[i] |= set == NULL;
        nodes += chosen[i];
    }
    if (count == 0 || nodes == 0)
        count = nodes;
    if (result == 0)
        result = allocate(count, out, error);
    for (size_t i = 0; result == 0 && out->count < count; i = (i + 1) % members->count) {
        if (chosen[i])
            out->nodes[out->count++] = &members->members[i];
    }
    free(chosen);
    return result;
}

/* Set each line's member, and how many processes each member may take: the sum over its lines if
 * any has a limit, counting the slots of those that have none. */
static int resolve(const struct ring_members *members, const struct hostfile *file,
                   size_t *member_of, size_t *room, struct error *error)
{
    struct alias *aliases = calloc(members->count + 1, sizeof *aliases);
    int result = aliases != NULL ? 0 : error_set(error, "out of memory");
    for (size_t i = 0; aliases != NULL && result == 0 && i < file->count; i++) {
        const struct hostfile_host *host = &file->hosts[i];
        if (find_once(members, host->name, aliases, &member_of[i], error) < 0)
            result = hostfile_blame(file, host->line, error);
        room[member_of[i]] += host->max_slots;
    }
    free(aliases);
    for (size_t i = 0; i < file->count; i++) {
        size_t *left = &room[member_of[i]];
        if (file->hosts[i].max_slots == 0)
            *left = *left == 0 ? PLACEMENT_PROCESSES_MAX : *left + file->hosts[i].slots;
    }
    return result;
}

static int fill_slots(const struct ring_members *members, const struct hostfile *file,
                      const size_t *member_of, size_t *room, size_t count, struct placement *out,
                      struct error *error)
{
    while (out->count < count) {
        size_t before = out->count;
        for (size_t i = 0; i < file->count; i++) {
            size_t taken = MIN(MIN(file->hosts[i].slots, room[member_of[i]]), count - out->count);
            room[member_of[i]] -= taken;
            while (taken-- > 0)
                out->nodes[out->count++] = &members->members[member_of[i]];
        }
        if (out->count == before) {
            error_set(error,
                      "max_slots allows %zu processes in all, not %zu; raise it or add hosts",
                      before, count);
            return hostfile_blame(file, file->hosts[file->count - 1].line, error);
        }
    }
    return 0;
}

int placement_by_hostfile(const struct ring_members *members, const struct hostfile *file,
                          size_t count, struct placement *out, struct error *error)
{
    *out = (struct placement){ 0 };
    if (count == 0) {
        for (size_t i = 0; i < file->count; i++)
            count += file->hosts[i].slots;
    }
    size_t *member_of = calloc(file->count + members->count, sizeof *member_of);
    if (member_of == NULL)
        return error_set(error, "out of memory");
    size_t *room = member_of + file->count;
    int result = resolve(members, file, member_of, room, error);
    if (result == 0 && allocate(count, out, error) < 0)
        result = hostfile_blame(file, 0, error);
    if (result == 0)
        result = fill_slots(members, file, member_of, room, count, out, error);
    if (result < 0)
        placement_clear(out);
    free(member_of);
    return result;
}

int placement_by_list(const struct ring_members *members, const char *origin, const char *list,
                      size_t count, struct placement *out, struct error *error)
{
    *out = (struct placement){ 0 };
    struct hostfile file;
    if (hostfile_parse_list(origin, list, &file, error) < 0)
        return -1;
    int result = placement_by_hostfile(members, &file, count, out, error);
    hostfile_clear(&file);
    return result;
}

void placement_clear(struct placement *placement)
{
    free(placement->nodes);
    *placement = (struct placement){ 0 };
}

char *placement_format(const struct placement *placement)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (out == NULL)
        return NULL;
    for (size_t first = 0, end = 0; first < placement->count; first = end) {
        while (end < placement->count && end - first < HOSTFILE_SLOTS_MAX &&
               placement->nodes[end] == placement->nodes[first])
            end++;
        fprintf(out, "%s%s:%zu", first > 0 ? "," : "", placement->nodes[first]->name, end - first);
    }
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}

struct ring_members *placement_imagine_ring(const struct hostfile *file)
{
    struct {
        struct ring_members ring;
        struct ring_member members[];
    } *made = calloc(1, sizeof *made + file->count * sizeof made->members[0]);
    if (made == NULL)
        return NULL;
    struct ring_members *ring = &made->ring;
    *ring = (struct ring_members){ .rank = -1, .left = -1, .right = -1, .members = made->members };
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->hosts[i].name;
        size_t known = 0;
        while (known < ring->count && fit_of(ring, &made->members[known], name) == FIT_NONE)
            known++;
        if (known == ring->count)
            made->members[ring->count++] = (struct ring_member){ (int)known, name, "", "" };
    }
    return ring;
}
