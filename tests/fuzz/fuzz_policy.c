/* All that ringd-launcher reads from the daemon. The group is root's own, the worst that could be
 * chosen. */
#include <pwd.h>

#include "fuzz/fuzz.h"
#include "jobs/launcher/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const groups[] = { "root", "daemon", "nogroup" };
    static struct identity identity;
    struct error refusal = { "" };
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        if (policy_admit((const char *)data, size, groups[i], &identity, &refusal) < 0) {
            if (refusal.text[0] == '\0' || strpbrk(refusal.text, "\n\033") != NULL)
                abort();
            continue;
        }
        const struct passwd *user = getpwnam(identity.name.text);
        if (identity.uid == 0 || user == NULL || user->pw_uid != identity.uid ||
            strlen(identity.name.text) != size)
            abort();
    }
    return 0;
}
