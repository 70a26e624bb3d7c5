/* Finding libfabric's descriptors. */
#include "daemon/engine/compat/descriptors.h"

#include <dirent.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

unsigned descriptors_visit(descriptor_visitor *visit, void *context)
{
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return 0;
    unsigned hits = 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char target[64] = "";
        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof target - 1) > 0)
            hits += visit((int)strtol(entry->d_name, NULL, 10), target, context);
    }
    closedir(directory);
    return hits;
}

bool descriptor_is_tcp(int fd, const char *target, enum descriptor_state state,
                       struct tcp_info *info)
{
    socklen_t size = sizeof *info;
    return strncmp(target, "socket:", 7) == 0 &&
           getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, &size) == 0 && info->tcpi_state == state;
}
