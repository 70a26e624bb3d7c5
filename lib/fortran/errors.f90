! How a call fails: as Fortran's own statements do, through an optional `ierror`, or without one by
! stopping the program with the error's text.
module ringmpi_errors
    use, intrinsic :: iso_c_binding
    use ringmpi_h, only: c_error_text, c_strlen
    implicit none
    private
    public :: ringmpi_error_text, fail, report, decimal

    character(:), allocatable :: latest

contains

    ! The latest failure in full, with its cause and remedy.
    function ringmpi_error_text() result(text)
        character(:), allocatable :: text
        text = ''
        if (allocated(latest)) text = latest
    end function

    subroutine fail(code, text, ierror)
        integer, intent(in) :: code
        character(*), intent(in) :: text
        integer, intent(out), optional :: ierror
        latest = text
        if (.not. present(ierror)) error stop 'ringmpi: ' // text
        ierror = code
    end subroutine

    ! Pass on what a function of libringmpi has just returned.
    subroutine report(code, ierror)
        integer, intent(in) :: code
        integer, intent(out), optional :: ierror
        character(kind=c_char), pointer :: letters(:)
        if (present(ierror)) ierror = code
        if (code == 0) return
        call c_f_pointer(c_error_text(), letters, [c_strlen(c_error_text())])
        call fail(code, transfer(letters, repeat(' ', size(letters))), ierror)
    end subroutine

    function decimal(number) result(text)
        integer(c_int64_t), intent(in) :: number
        character(:), allocatable :: text
        character(20) :: digits
        write (digits, '(i0)') number
        text = trim(digits)
    end function
end module
