# Real faults in network namespaces: docs/testing.md.
witness = executable('witness', 'witness.c', dependencies: [ring, threads])
chaos_programs = [cluster_programs, witness,
  executable('clerk', 'clerk/calls.c', 'clerk/line.c', 'clerk/locks.c', 'clerk/main.c',
    dependencies: [base, ring, threads]),
  executable('filler', 'filler.c', dependencies: ring_private),
  executable('pest', 'pest.c', dependencies: [ring, threads]),
  executable('task', 'task.c'),
  shared_module('slow_disk', 'slow_disk.c', override_options: 'b_sanitize=none')]

test('checker', find_program('python3'), args: ['-B', files('test_checker.py')], suite: 'unit')
test('linearizable', find_program('python3'), args: ['-B', files('test_linearizable.py')],
  suite: 'unit')

test('storm', find_program('run'), args: ['storm', '--seed', '1', '--seconds', '20'],
  env: {'RINGD_BUILD': meson.project_build_root()},
  depends: chaos_programs, suite: 'chaos', timeout: 600)
