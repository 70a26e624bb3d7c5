/* ringd-fabric: prints libfabric's name for a faster fabric than TCP that its MPICH can use here,
 * or exits with 1. "ringctl doctor" runs it. */
#include <stdio.h>

#include "daemon/engine/compat/fabric.h"

int main(void)
{
    const char *provider = fabric_find_faster();
    return !provider || puts(provider) < 0;
}
