/* A program that is linked to a library with Open MPI's name, and lives a moment after printing. */
#include <stdio.h>
#include <unistd.h>

int foreign_size(void);

int main(void)
{
    printf("rank 0 of %d\n", foreign_size());
    fflush(stdout);
    return usleep(300000);
}
