/* Where a process's main thread is. */
#include "jobs/inspect/stack.h"

#include <elfutils/libdwfl.h>
#include <stdbool.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/error.h"
#include "lib/base/utf8.h"

enum {
    FRAMES_MAX = 128,
};

/* Addresses are gathered first, so that the process need not wait for its symbols to be read. */
struct addresses {
    Dwarf_Addr each[FRAMES_MAX];
    size_t count;
};

static int on_frame(Dwfl_Frame *frame, void *context)
{
    struct addresses *addresses = context;
    Dwarf_Addr address;
    bool is_current;
    if (!dwfl_frame_pc(frame, &address, &is_current))
        return DWARF_CB_ABORT;
    addresses->each[addresses->count++] = address - !is_current; /* the call, not what follows it */
    return addresses->count < FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static const char *last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

/* Returns whether it is the program's own "main", beyond which there is nothing of interest. */
static bool add_frame(json_t *stack, Dwfl *process, Dwarf_Addr address)
{
    Dwfl_Module *module = dwfl_addrmodule(process, address);
    const char *name = module != NULL ? dwfl_module_addrname(module, address) : NULL;
    Dwarf_Addr base = 0;
    const char *object = dwfl_module_info(module, NULL, &base, NULL, NULL, NULL, NULL, NULL);
    bool is_mpi = name != NULL && (strncmp(name, "MPI_", 4) == 0 || strncmp(name, "PMPI_", 5) == 0);
    int line = 0;
    Dwfl_Line *source = module != NULL && !is_mpi ? dwfl_module_getsrc(module, address) : NULL;
    const char *file = source != NULL ? dwfl_lineinfo(source, NULL, &line, NULL, NULL, NULL) : NULL;

    struct error words;
    if (is_mpi)
        error_set(&words, "%s", name + (name[0] == 'P'));
    else if (name != NULL && file != NULL)
        error_set(&words, "%s (%s:%d)", name, last_component(file), line);
    else if (name != NULL)
        error_set(&words, "%s (%s)", name, last_component(object));
    else
        error_set(&words, "%s+0x%jx", object != NULL ? last_component(object) : "",
                  (uintmax_t)(address - base));
    if (is_mpi)
        json_array_clear(stack);
    json_array_append_new(stack, utf8_json_string(words.text));
    return name != NULL && strcmp(name, "main") == 0;
}

void stack_add(json_t *object, pid_t pid)
{
    static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
                                              .find_debuginfo = dwfl_standard_find_debuginfo };
    unsetenv("DEBUGINFOD_URLS"); /* or libdw would ask servers for symbols */
    Dwfl *process = must(dwfl_begin(&callbacks));
    struct addresses addresses = { .count = 0 };
    if (dwfl_linux_proc_report(process, pid) == 0 && dwfl_report_end(process, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(process, pid, false) == 0)
        dwfl_getthread_frames(process, pid, on_frame, &addresses);

    if (addresses.count == 0) {
        json_object_set_new(object, "stack_error",
                            json_string("it cannot be traced; see whether a debugger has it, or "
                                        "the sysctl kernel.yama.ptrace_scope forbids that"));
    } else {
        json_t *stack = must(json_array());
        for (size_t i = 0; i < addresses.count && !add_frame(stack, process, addresses.each[i]);
             i++)
            continue;
        json_object_set_new(object, "stack", stack);
    }
    dwfl_end(process);
}
