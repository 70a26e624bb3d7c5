# Real faults in network namespaces: docs/testing.md.
witness = executable('witness', 'witness.c', dependencies: [ring, threads])

test('checker', find_program('python3'), args: ['-B', files('test_checker.py')], suite: 'unit')

test('storm', find_program('run'), args: ['storm', '--seed', '1', '--seconds', '20'],
  env: {'RINGD_BUILD': meson.project_build_root()},
  depends: [cluster_programs, witness], suite: 'chaos', timeout: 600)
