# What holds this tree to the releases before it: docs/testing.md.
releases = ['0.1.0']

python = find_program('python3')
release_programs = [cluster_programs, doctor, probe, iotrace, ring_library, ringmpi_library]

foreach release : releases
  foreach name : ['abi', 'linking', 'saved']
    test('release-@0@-@1@'.format(release, name), python,
      args: ['-B', '-u', files(name + '.py'), meson.current_source_dir() / 'fixtures' / release],
      env: programs_env, depends: release_programs,
      protocol: 'tap', suite: 'release', timeout: 300)
  endforeach
endforeach

test('release-manual', python, args: ['-B', '-u', files('manual.py')],
  env: programs_env, depends: release_programs, protocol: 'tap', suite: 'release', timeout: 600,
  priority: 1)

# The tests compile these as a user would. This puts them under the project's warnings and lint.
static_library('release_programs',
  'programs/guest.c', 'programs/uses_ring.c', 'programs/uses_ringmpi.c',
  include_directories: include_directories('fixtures' / releases[0] / 'include'),
  dependencies: mpi_headers)
