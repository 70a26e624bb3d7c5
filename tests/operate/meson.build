unfit_mpich = shared_module('unfit_mpich', 'unfit_mpich.c', dependencies: mpi_headers,
  override_options: 'b_sanitize=none')
operate_programs = [cluster_programs, doctor, probe, unfit_mpich]

foreach name : ['manual', 'seeing']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: cluster,
    c_args: '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()))
  test(name, program, depends: [operate_programs, examples['chat']],
    protocol: 'tap', suite: 'operate', timeout: 300)
endforeach

foreach name : ['doctor', 'tutorial']
  test(name, find_program(name + '.sh'), env: programs_env, depends: operate_programs,
    suite: 'operate', is_parallel: false, timeout: 300)
endforeach

test('links', find_program('links.py'), suite: 'operate')
