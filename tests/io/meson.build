io_programs = [cluster_programs, iotrace, examples['aggregators'],
  shared_module('io-profiler', 'profiler.c', dependencies: mpi),
  executable('io-queries', 'queries.c', dependencies: counted_ringmpi),
  executable('io-player', 'player/files.c', 'player/main.c', 'player/types.c',
    dependencies: [mpi, base])]

# extremes.py and libraries.py are run by hand.
foreach name, arguments : {
  'behaviour': [files('behaviour.py')],
  'harmless': [files('harmless.py')],
  'strace': [files('compare.py'), '--cases', '20'],
}
  test('io-' + name, find_program('ring.sh'), args: arguments, depends: io_programs,
    env: {'RINGD_BUILD': meson.project_build_root()}, suite: 'io', timeout: 600)
endforeach
