/* Telling the caller's directory from another of the same name. */
#include "jobs/protocol/caller.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

#include "lib/base/file.h"
#include "lib/base/util.h"

#define SHARED "shared"

enum {
    ID_SIZE = 128,
};

static bool is_shared(void)
{
    enum {
        LUSTRE = 0x0bd00bd0,
        GPFS = 0x47504653,
        BEEGFS = 0x19830326,
        GFS2 = 0x01161970
    };
    static const unsigned long kinds[] = {
        NFS_SUPER_MAGIC,
        CIFS_SUPER_MAGIC,
        SMB2_SUPER_MAGIC,
        CEPH_SUPER_MAGIC,
        FUSE_SUPER_MAGIC,
        AFS_FS_MAGIC,
        OCFS2_SUPER_MAGIC,
        V9FS_MAGIC,
        LUSTRE,
        GPFS,
        BEEGFS,
        GFS2,
    };
    struct statfs disk;
    bool known = statfs(".", &disk) == 0, shared = false;
    for (size_t i = 0; known && i < COUNT_OF(kinds); i++)
        shared |= (uint32_t)disk.f_type == kinds[i];
    return shared;
}

/* "INODE DISK". Machines that were cloned have the same inodes and devices, but not the same boot;
 * a shared disk has only its inodes in common. */
static void identify(char id[ID_SIZE])
{
    struct stat status = { 0 };
    stat(".", &status);
    size_t size;
    char *boot = file_read("/proc/sys/kernel/random/boot_id", ID_SIZE, &size, NULL);
    if (is_shared())
        snprintf(id, ID_SIZE, "%ju " SHARED, (uintmax_t)status.st_ino);
    else
        snprintf(id, ID_SIZE, "%ju %ju:%.36s", (uintmax_t)status.st_ino, (uintmax_t)status.st_dev,
                 boot != NULL ? boot : "");
    free(boot);
}

void caller_describe(struct bytes *setup)
{
    char id[ID_SIZE];
    identify(id);
    fields_add(setup, "caller_id=%s", id);
}

/* A disk's server does not see it as shared, so one side's word is enough. */
bool caller_is_elsewhere(const struct bytes *setup)
{
    const char *theirs = fields_get(setup, "caller_id");
    if (theirs == NULL)
        return false;
    char ours[ID_SIZE];
    identify(ours);
    bool shared = strstr(ours, SHARED) != NULL || strstr(theirs, SHARED) != NULL;
    return strncmp(ours, theirs, shared ? strcspn(ours, " ") + 1 : sizeof ours) != 0;
}

void caller_explain(struct error *words, const char *directory, const char *nodes)
{
    error_set(
        words,
        "files that the job writes in %.500s will be on %s, where that is not your directory but "
        "another of the same name",
        directory, nodes);
}
