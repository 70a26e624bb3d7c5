/* Linked into MPI programs in a sanitized build. MPICH and libfabric keep some memory past
 * MPI_Finalize; leaks of the program's and libringmpi's own are still reported. A leaked MPI handle
 * is MPICH's memory, so handles.c looks for those. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libmpi.so\nleak:libfabric.so\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
