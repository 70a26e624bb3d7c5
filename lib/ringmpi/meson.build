ringmpi_sources = files(
  'admission.c',
  'agree.c',
  'arrays.c',
  'change.c',
  'datatype.c',
  'directory.c',
  'fail.c',
  'io.c',
  'job.c',
  'load.c',
  'mappings.c',
  'neighbours.c',
  'port.c',
  'presence.c',
  'save.c', 'saves.c',
  'spawn.c',
  'split.c',
  'strings.c',
  'tracer.c',
  'transfer.c',
)

ringmpi_library = shared_library('ringmpi', ringmpi_sources,
  dependencies: [mpi, base, hostfile_path, iomodel, pieces, roster, threads],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'ringmpi.map',
  link_depends: 'ringmpi.map',
  version: meson.project_version(),
  install: true,
  install_rpath: mpich_libdir)

# As programs outside the project see it: #include <ringmpi.h>.
ringmpi = declare_dependency(link_with: ringmpi_library,
  include_directories: include_directories('.'),
  dependencies: mpi)

install_headers('ringmpi.h')

ringmpi_paths = {
  'version': meson.project_version(),
  'includedir': get_option('prefix') / get_option('includedir'),
  'libdir': get_option('prefix') / get_option('libdir'),
  'mpich_includedir': mpich_includedir,
  'mpich_libdir': mpich_libdir,
}
configure_file(input: 'ringmpi.pc.in', output: 'ringmpi.pc', configuration: ringmpi_paths,
  install_dir: get_option('libdir') / 'pkgconfig')

fortran_dir = get_option('libdir') / 'ringd/fortran'

# Build systems look for the other names, beside mpiexec.
compilers = {
  'ringcc': ['C', '"${RING_CC:-cc}"', '', ['mpicc']],
  'ringcxx': ['C++', '"${RING_CXX:-c++}"', 'libmpicxx.so', ['mpicxx', 'mpic++']],
  'ringfort': ['Fortran', '"${RING_FC:-gfortran}"', 'libmpifort.so', ['mpifort', 'mpif90', 'mpif77']],
}
aliases = { 'mpiexec': 'ringexec', 'mpirun': 'ringexec' }
foreach name, compiler : compilers
  configure_file(input: 'compiler.in', output: name,
    configuration: ringmpi_paths + {
      'language': compiler[0], 'compiler': compiler[1], 'bindings': compiler[2],
      'modules': name == 'ringfort' ? get_option('prefix') / fortran_dir : '' },
    install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
  foreach alias : compiler[3]
    aliases += { alias: name }
  endforeach
endforeach
foreach alias, name : aliases
  install_symlink(alias, pointing_to: '../../..' / get_option('bindir') / name,
    install_dir: 'lib/ringd/bin')
endforeach
