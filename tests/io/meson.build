player_sources = files('player/files.c', 'player/main.c', 'player/types.c')
io_programs = [cluster_programs, iotrace, examples['aggregators'],
  shared_module('io-faults', 'faults.c', override_options: 'b_sanitize=none'),
  shared_module('io-profiler', 'profiler.c', dependencies: mpi),
  executable('io-queries', 'queries.c', dependencies: counted_ringmpi),
  executable('io-player', player_sources, dependencies: [mpi, base])]
if open_mpi.found()
  io_programs += executable('io-player-openmpi', player_sources,
    dependencies: [open_mpi.as_system(), base])
endif

# tests/io/check runs the longer checks.
foreach name, arguments : {
  'behaviour': [files('behaviour.py')],
  'harmless': [files('harmless.py')],
  'strace': [files('compare.py'), '--cases', '20'],
  'strace-openmpi': [files('compare.py'), '--cases', '10', '--open-mpi'],
  'measured': [files('measured.py')],
}
  test('io-' + name, find_program('ring.sh'), args: arguments, depends: io_programs,
    env: {'RINGD_BUILD': meson.project_build_root()}, suite: 'io', timeout: 600)
endforeach
