/* What a process knows of its job's saves. */
#include "lib/ringmpi/saves.h"

#include <errno.h>
#include <limits.h>

#include "jobs/protocol/piece.h"
#include "lib/base/object.h"
#include "lib/ringmpi/fail.h"

json_t *saves_read_where(const struct saves *saves)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" PIECE_WHERE, saves->directory);
    errno = EINVAL;
    return json_load_file(path, 0, NULL);
}

int saves_fail_to_read(const struct saves *saves)
{
    return fail(RINGMPI_ERING, "cannot read the job's save in %s: %s", saves->directory,
                strerror(errno));
}

/* A guest has the directory of another job, or none. */
int saves_open(struct saves *saves, const struct presence *presence, bool is_newcomer)
{
    if (presence->client && !presence->self.guest)
        saves->directory = getenv(PIECE_ENV_DIRECTORY);
    if (!saves->directory || is_newcomer)
        return 0;
    json_t *where = saves_read_where(saves);
    if (!where && errno != ENOENT)
        return saves_fail_to_read(saves);
    saves->start = unsigned_at(where, "save");
    saves->pieces = (int)json_array_size(json_object_get(where, "holders"));
    json_decref(where);
    return 0;
}
