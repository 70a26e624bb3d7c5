test('languages-mirrors', find_program('python3'),
  args: ['-B', files('mirrors.py'), mpich.get_variable('includedir')],
  env: { 'PYTHONPATH': [meson.project_source_root() / 'lib/python',
    meson.project_source_root() / 'tests/release'] },
  protocol: 'tap', suite: 'languages')

walked = executable('walked', 'walked.c', override_options: 'b_sanitize=none')
foreach name : ['fortran', 'python', 'mpi4py']
  test('languages-' + name, find_program(name + '.sh'),
    depends: [cluster_programs, ring_library, ringmpi_library, ringfort_library, walked],
    env: {
      'RINGD_BUILD': meson.project_build_root(),
      'PREFIX': get_option('prefix'),
      'SANITIZE': get_option('b_sanitize'),
      'FORTRAN_STRICT': ' '.join(fortran_strict),
    },
    suite: 'languages', timeout: 240)
endforeach
