/* Where ringd keeps things unless it is told otherwise. */
#include "lib/base/paths.h"

#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/text.h"

bool paths_are_system(void)
{
    if (geteuid() == 0)
        return true;
    const struct passwd *user = getpwuid(geteuid());
    return user && strcmp(user->pw_name, ACCOUNT_OF_SERVICE) == 0;
}

static const char *absolute_from(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

/* Or "" if this user has none. */
static const char *own_home(void)
{
    const char *home = absolute_from("HOME");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    return user ? user->pw_dir : home ? home : "";
}

int paths_expand(char path[PATH_MAX], const char *typed, struct error *error)
{
    size_t prefix = typed[0] == '~' ? strcspn(typed, "/") : 0;
    const char *home = prefix == 1 ? own_home() : "";
    if (prefix > 1) {
        snprintf(path, PATH_MAX, "%.*s", (int)prefix - 1, typed + 1);
        const struct passwd *user = getpwnam(path);
        if (!user)
            return error_set(error,
                             "there is no user \"%.80s\"; write ~/ for your own home directory, or "
                             "./~ for a name that starts with ~",
                             path);
        home = user->pw_dir;
    }
    if (prefix > 0 && home[0] != '/')
        return error_set(error, "%.*s stands for no home directory; write the whole path",
                         (int)prefix, typed);
    if (snprintf(path, PATH_MAX, "%s%s", home, typed + prefix) >= PATH_MAX)
        return error_set(error, "the path has more than %d bytes", PATH_MAX - 1);
    return 0;
}

static void xdg_path(char path[PATH_MAX], const char *variable, const char *in_home,
                     const char *rest)
{
    const char *base = absolute_from(variable);
    path[0] = '\0';
    text_append(path, PATH_MAX, "%s%s/%s", base ? base : own_home(), base ? "" : in_home, rest);
}

void paths_default(struct paths *paths)
{
    if (paths_are_system()) {
        *paths = (struct paths){ PATHS_SYSTEM_CONFIG, PATHS_SYSTEM_STATE, PATHS_SYSTEM_SOCKET };
        return;
    }
    xdg_path(paths->config, "XDG_CONFIG_HOME", "/.config", "ringd/ringd.conf");
    xdg_path(paths->state_dir, "XDG_STATE_HOME", "/.local/state", "ringd");
    xdg_path(paths->socket, "XDG_RUNTIME_DIR", "/.local/state", "ringd/ringd.sock");
}

bool paths_helper(char path[PATH_MAX], const char *name)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        self[0] = '\0';
    const char *directory = dirname(self);
    /* In a build directory, helpers lie beside the program, or in the folder of their part. */
    static const char *const places[] = { "", "/../libexec/ringd", "/../daemon", "/../jobs",
                                          "/../io" };
    for (size_t i = 0; i < sizeof places / sizeof places[0]; i++) {
        path[0] = '\0';
        text_append(path, PATH_MAX, "%s%s/%s", directory, places[i], name);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}
