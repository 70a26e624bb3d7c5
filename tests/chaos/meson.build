# Real faults in network namespaces: docs/testing.md.
witness = executable('witness', 'witness.c', dependencies: [ring, threads])
chaos_programs = [cluster_programs, witness,
  executable('pest', 'pest.c', dependencies: [ring, threads]),
  shared_module('slow_disk', 'slow_disk.c', override_options: 'b_sanitize=none')]

test('checker', find_program('python3'), args: ['-B', files('test_checker.py')], suite: 'unit')

test('storm', find_program('run'), args: ['storm', '--seed', '1', '--seconds', '20'],
  env: {'RINGD_BUILD': meson.project_build_root()},
  depends: chaos_programs, suite: 'chaos', timeout: 600)
