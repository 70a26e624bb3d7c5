/* Preloaded, this has libfabric give its tcp provider the name in the variable OTHER_FABRIC. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *fi_tostr(const void *data, int type);

char *fi_tostr(const void *data, int type)
{
    static const char tcp[] = "prov_name: tcp\n";
    static char text[16384];
    char *(*real)(const void *, int) = dlsym(RTLD_NEXT, "fi_tostr");
    char *truth = real(data, type);
    const char *found = truth ? strstr(truth, tcp) : NULL;
    if (!found)
        return truth;
    snprintf(text, sizeof text, "%.*sprov_name: %s\n%s", (int)(found - truth), truth,
             getenv("OTHER_FABRIC"), found + strlen(tcp));
    return text;
}
