/* A stand-in for shm_open whose memory has no name. MPICH keeps a file in /dev/shm until
 * MPI_Finalize, which an engine never reaches.
 *
 * Needs: that MPICH makes the file with shm_open, and that a lone process never opens it again.
 * If not: each engine that ends leaves a file in /dev/shm, or MPI_Init fails. */
#include <sys/mman.h>

int shm_open(const char *name, int oflag, mode_t mode)
{
    (void)oflag;
    (void)mode;
    return memfd_create(name, MFD_CLOEXEC);
}
