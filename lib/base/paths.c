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
    return user && strcmp(user->pw_name, PATHS_SERVICE_ACCOUNT) == 0;
}

static const char *absolute_from(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

static void xdg_path(char path[PATH_MAX], const char *variable, const char *in_home,
                     const char *rest)
{
    const char *base = absolute_from(variable);
    const char *home = absolute_from("HOME");
    if (!home) {
        const struct passwd *user = getpwuid(geteuid());
        home = user ? user->pw_dir : "";
    }
    path[0] = '\0';
    text_append(path, PATH_MAX, "%s%s/%s", base ? base : home, base ? "" : in_home, rest);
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
