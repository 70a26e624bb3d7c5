# The module ringmpi. Its code is a static library, so that ringd itself needs no libgfortran.
add_languages('fortran', native: false)
fortran_strict = ['-std=f2018', '-pedantic', '-Wall', '-Wextra', '-Wimplicit-interface',
  '-Wtrampolines']

# The two flags are for sizeof, and for the code that gfortran writes to make an argument contiguous.
ringfort_library = static_library('ringfort',
  'errors.f90', 'job.f90', 'ringmpi.f90', 'ringmpi_h.f90', 'saves.f90',
  fortran_args: [fortran_strict, '-fall-intrinsics', '-Wno-maybe-uninitialized'],
  pic: true, install: true)

meson.add_install_script('modules.py', mpich.get_variable('includedir'),
  ringfort_library.full_path() + '.p/ringmpi.mod', fortran_dir)
