/* Writes and reads two datasets with parallel HDF5: one contiguous and one chunked. It does so
 * collectively, unless a second argument follows the file's name.
 * Ranks own columns, and the last one owns none. libraries.py builds it, where HDF5 is at hand. */
#if __has_include(<hdf5.h>)
#include <fcntl.h>
#include <hdf5.h>
#include <unistd.h>

enum {
    ROWS = 60,
    COLUMNS = 7, /* of each rank */
};

static void mark(off_t number)
{
    char byte;
    int null = open("/dev/null", O_RDONLY);
    if (pread(null, &byte, 1, number) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    close(null);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
    hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_dxpl_mpio(transfer, argc > 2 ? H5FD_MPIO_INDEPENDENT : H5FD_MPIO_COLLECTIVE);
    hid_t file = H5Fcreate(argv[1], H5F_ACC_TRUNC, H5P_DEFAULT, access);

    const hsize_t mine[] = { ROWS, COLUMNS };
    hid_t whole = H5Screate_simple(2, (hsize_t[]){ ROWS, COLUMNS * (ranks - 1) }, NULL);
    hid_t memory = H5Screate_simple(2, mine, NULL);
    if (rank < ranks - 1) {
        H5Sselect_hyperslab(whole, H5S_SELECT_SET, (hsize_t[]){ 0, COLUMNS * rank }, NULL, mine,
                            NULL);
    } else {
        H5Sselect_none(whole);
        H5Sselect_none(memory);
    }

    int failed = 0;
    for (int chunked = 0; chunked <= 1; chunked++) {
        static int data[ROWS * COLUMNS];
        hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
        H5Pset_fill_time(layout, H5D_FILL_TIME_NEVER);
        if (chunked)
            H5Pset_chunk(layout, 2, (hsize_t[]){ 16, 10 });
        hid_t set = H5Dcreate(file, chunked ? "chunked" : "plain", H5T_NATIVE_INT, whole,
                              H5P_DEFAULT, layout, H5P_DEFAULT);
        H5Fflush(file, H5F_SCOPE_GLOBAL);
        data[0] = rank;
        mark(2 * chunked + 1);
        failed |= H5Dwrite(set, H5T_NATIVE_INT, memory, whole, transfer, data) < 0;
        data[0] = rank < ranks - 1 ? -1 : rank;
        mark(2 * chunked + 2);
        failed |= H5Dread(set, H5T_NATIVE_INT, memory, whole, transfer, data) < 0;
        failed |= data[0] != rank;
        mark(0);
        H5Dclose(set);
        H5Pclose(layout);
    }
    H5Fclose(file);
    MPI_Finalize();
    return failed;
}
#endif
