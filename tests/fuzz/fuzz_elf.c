/* A program's file, in which the agent looks for another MPI's libraries. */
#include "fuzz/fuzz.h"
#include "jobs/agent/foreign.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct file file = input_file((struct input){ data, size });
    char library[32];
    if (foreign_mpi_linked(file.path, library, sizeof library))
        assert(memmem(data, size, library, strlen(library)));
    close(file.fd);
    return 0;
}
