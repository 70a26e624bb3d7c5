mpiexec = find_program(mpich.get_variable('prefix') / 'bin/mpiexec')
on_loopback = {
  'MPIR_CVAR_CH4_NETMOD': 'ofi',
  'FI_PROVIDER': 'tcp',
  'FI_TCP_IFACE': 'lo',
}

# A program with this fails if it, or libringmpi, leaks an MPI handle.
counted_ringmpi = declare_dependency(
  link_whole: static_library('handles', 'handles.c', dependencies: mpi),
  sources: mpi_leaks,
  dependencies: ringmpi)

mpi_harness = declare_dependency(
  link_with: static_library('mpi_harness', 'harness.c', dependencies: ringmpi),
  dependencies: [counted_ringmpi, base])

foreach name : ['scatter', 'shrink', 'split']
  test('ringmpi-' + name, mpiexec,
    args: ['-iface', 'lo', '-n', '4',
      executable('test_' + name, 'test_' + name + '.c', dependencies: mpi_harness)],
    env: on_loopback, protocol: 'tap', suite: 'ringmpi', timeout: 120, is_parallel: false)
endforeach
executable('test_large', 'test_large.c', dependencies: mpi_harness)

test('ringmpi-handles', find_program('handles.sh'),
  args: [mpiexec.full_path(), executable('leaky', 'leaky.c', dependencies: counted_ringmpi),
    ringmpi_library, mpich.get_variable('includedir')],
  env: on_loopback, protocol: 'tap', suite: 'ringmpi', timeout: 120)

# The examples again, with their handles counted.
example_programs = []
foreach name : mpi_examples
  example_programs += executable(name, '../../examples' / name + '.c',
    dependencies: counted_ringmpi, build_rpath: meson.project_build_root() / 'lib/ringmpi')
endforeach

test('ringmpi-examples', find_program('examples.sh'),
  args: [mpiexec.full_path(), meson.current_build_dir()], depends: example_programs,
  env: on_loopback, protocol: 'tap', suite: 'ringmpi', timeout: 120, is_parallel: false)

test('ringmpi-public', find_program('public.sh'),
  args: [ringmpi_library, mpich.get_variable('includedir')], protocol: 'tap', suite: 'ringmpi')

test('ringmpi-elastic', find_program('elastic.sh'),
  depends: [example_programs, executable('member', 'member.c', dependencies: mpi_harness)],
  env: { 'RINGD_BUILD': meson.project_build_root() },
  suite: 'ringmpi', timeout: 300)

test('ringmpi-saves', find_program('saves.sh'),
  depends: [example_programs, executable('saver', 'saver.c', include_directories: root_include,
    dependencies: counted_ringmpi)],
  env: { 'RINGD_BUILD': meson.project_build_root() },
  suite: 'ringmpi', timeout: 300)
