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
  'neighbours.c',
  'port.c',
  'presence.c',
  'spawn.c',
  'split.c',
  'strings.c',
  'tracer.c',
  'transfer.c',
)

ringmpi_library = shared_library('ringmpi', ringmpi_sources,
  dependencies: [mpi, base, hostfile_path, iomodel, roster, threads],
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
configure_file(input: 'ringcc.in', output: 'ringcc', configuration: ringmpi_paths,
  install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
