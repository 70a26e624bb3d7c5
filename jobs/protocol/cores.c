/* Counting cores, and binding to them. */
#include "jobs/protocol/cores.h"

#include <errno.h>
#include <hwloc.h>
#include <stdbool.h>

#include "lib/base/alloc.h"
#include "lib/base/util.h"

static hwloc_topology_t kept; /* by cores_survey() */

/* Or NULL. The plug-ins, which are for devices, would load much and are not needed. */
static hwloc_topology_t survey(void)
{
    hwloc_topology_t topology;
    bool hidden = getenv("HWLOC_PLUGINS_PATH") == NULL && setenv("HWLOC_PLUGINS_PATH", "", 0) == 0;
    int result = hwloc_topology_init(&topology);
    if (hidden)
        unsetenv("HWLOC_PLUGINS_PATH");
    if (result != 0)
        return NULL;
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                           HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING |
                                           HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

/* A virtual machine may show no cores. */
static hwloc_obj_type_t type_of(hwloc_topology_t topology, const char *kind)
{
    hwloc_obj_type_t type = HWLOC_OBJ_PU;
    if (strcmp(kind, "hwthread") != 0)
        hwloc_type_sscanf(kind, &type, NULL, 0);
    if (hwloc_get_nbobjs_by_type(topology, type) > 0)
        return type;
    return type == HWLOC_OBJ_CORE ? HWLOC_OBJ_PU : HWLOC_OBJ_MACHINE;
}

static unsigned count_of(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    return (unsigned)MAX(hwloc_get_nbobjs_by_type(topology, type), 1);
}

unsigned cores_count(void)
{
    hwloc_topology_t topology = survey();
    if (topology == NULL)
        return 1;
    unsigned count = count_of(topology, type_of(topology, "core"));
    hwloc_topology_destroy(topology);
    return count;
}

unsigned cores_survey(void)
{
    if (kept == NULL)
        kept = survey();
    return kept != NULL ? count_of(kept, type_of(kept, "core")) : 1;
}

/* To the parts with these numbers, or if that is NULL to those from `first` on. */
static int bind_to(const char *kind, const unsigned *numbers, unsigned first, size_t width,
                   struct error *error)
{
    if (kept == NULL)
        return error_set(error, "cannot bind: hwloc cannot survey this machine; use --bind none");
    hwloc_obj_type_t type = type_of(kept, kind);
    hwloc_bitmap_t set = must(hwloc_bitmap_alloc());
    for (unsigned i = 0; i < width; i++) {
        unsigned number = (numbers != NULL ? numbers[i] : first + i) % count_of(kept, type);
        hwloc_bitmap_or(set, set, hwloc_get_obj_by_type(kept, type, number)->cpuset);
    }
    int result = hwloc_set_cpubind(kept, set, HWLOC_CPUBIND_THREAD) == 0
                     ? 0
                     : error_set(error, "cannot bind: %s; use --bind none", strerror(errno));
    hwloc_bitmap_free(set);
    return result;
}

int cores_bind(const char *kind, unsigned width, unsigned place, struct error *error)
{
    hwloc_obj_type_t type = kept != NULL ? type_of(kept, kind) : HWLOC_OBJ_MACHINE;
    if ((type == HWLOC_OBJ_PU || type == HWLOC_OBJ_CORE) &&
        (place + 1) * width > count_of(kept, type))
        return error_set(error,
                         "cannot give %u process%s %u %s%s each, since it has %u; run fewer there, "
                         "or do not bind them",
                         place + 1, place > 0 ? "es" : "", width, kind, width > 1 ? "s" : "",
                         count_of(kept, type));
    return bind_to(kind, NULL, place * width, width, error);
}

int cores_bind_to(const unsigned *cores, size_t count, struct error *error)
{
    return bind_to("core", cores, 0, count, error);
}
