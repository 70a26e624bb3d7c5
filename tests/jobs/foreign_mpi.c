/* A library with Open MPI's name, in which a process is alone. */
int foreign_size(void);

int foreign_size(void)
{
    return 1;
}
