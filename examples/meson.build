# Built with the project and run by its tests; not installed. The library is found by its full
# path, so that a copy made by "ringctl run --copy" runs too.
mpi_leaks = get_option('b_sanitize') == 'none' ? [] : files('../tests/ringmpi/leaks.c')
mpi_examples = ['aggregators', 'grow', 'heat', 'isolate', 'records', 'scatter', 'spawn', 'traffic']
examples = {}
foreach name : mpi_examples
  examples += {name: executable(name, name + '.c', mpi_leaks, dependencies: ringmpi,
    build_rpath: meson.project_build_root() / 'lib/ringmpi')}
endforeach
examples += {'chat': executable('chat', 'chat.c', dependencies: ring)}
