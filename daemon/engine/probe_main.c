/* ringd-probe: tries the MPICH that it is linked to, prints the outcome as one line, and exits with
 * 0 for a pass. "ringctl doctor" runs it, and the set-up scripts build it for each candidate. */
#include <stdio.h>

#include "daemon/engine/compat/version.h"
#include "daemon/engine/probe.h"

int main(void)
{
    struct error words;
    if (version_check_libfabric(&words) != 0 || probe_run(&words) != 0) {
        puts(words.text);
        return 1;
    }
    version_describe(words.text, sizeof words.text);
    printf("%s accepts and connects\n", words.text);
    return 0;
}
