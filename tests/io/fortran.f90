! Writes and reads columns through the mpi_f08 module, and then makes a call that its error handler
! hides. libraries.py builds it.
program fortran
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    interface
        integer(c_long) function pread(fd, buffer, count, offset) bind(c)
            import
            integer(c_int), value :: fd
            character(c_char) :: buffer
            integer(c_long), value :: count, offset
        end function
    end interface
    procedure(MPI_File_errhandler_function) :: ignore
    integer, parameter :: rows = 60, columns = 7
    integer :: rank, ranks, null, values(columns, rows) = 0
    character(4096) :: path
    type(MPI_Datatype) :: mine
    type(MPI_Errhandler) :: handler
    type(MPI_File) :: file

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call get_command_argument(1, path)
    open (newunit=null, file='/dev/null', action='read')
    call MPI_Type_create_subarray(2, [columns*ranks, rows], [columns, rows], [columns*rank, 0], &
                                  MPI_ORDER_FORTRAN, MPI_INTEGER, mine)
    call MPI_Type_commit(mine)
    call MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 100_MPI_OFFSET_KIND, MPI_INTEGER, mine, 'native', MPI_INFO_NULL)
    call mark(1)
    call MPI_File_write_all(file, values, size(values), MPI_INTEGER, MPI_STATUS_IGNORE)
    call mark(2)
    call MPI_File_seek(file, 0_MPI_OFFSET_KIND, MPI_SEEK_SET)
    call MPI_File_read_all(file, values, size(values), MPI_INTEGER, MPI_STATUS_IGNORE)

    call MPI_File_create_errhandler(ignore, handler)
    call MPI_File_set_errhandler(file, handler)
    call MPI_File_write_all(file, values, 1, MPI_DATATYPE_NULL, MPI_STATUS_IGNORE)
    call MPI_File_close(file)
    call MPI_Finalize()
contains
    subroutine mark(number)
        integer, intent(in) :: number
        character(c_char) :: byte
        if (pread(fnum(null), byte, 1_c_long, int(number, c_long)) /= 0) error stop 'pread'
    end subroutine
end program

subroutine ignore(file, code)
    use mpi_f08
    implicit none
    type(MPI_File) :: file
    integer :: code
    if (file == MPI_FILE_NULL .or. code == MPI_SUCCESS) error stop 'the handler got wrong arguments'
end subroutine
