unfit_mpich = shared_module('unfit_mpich', 'unfit_mpich.c', dependencies: mpi_headers,
  override_options: 'b_sanitize=none')
fabric_claim = shared_module('fabric_claim', 'fabric_claim.c', override_options: 'b_sanitize=none')
other_fabric = shared_module('other_fabric', 'other_fabric.c', override_options: 'b_sanitize=none')

# These keep the gate's stand-ins to themselves, so libfabric really goes round it.
ungated = []
foreach name, program : {'ungated-engine': engine, 'ungated-probe': probe}
  ungated += executable(name, objects: program.extract_all_objects(recursive: false),
    dependencies: [core, crypto, ipsec_mb, mpi, threads],
    link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'ungated.map')
endforeach
operate_programs = [cluster_programs, doctor, fabric, fabric_claim, other_fabric, probe, unfit_mpich,
  ungated]

foreach name : ['libraries', 'manual', 'seeing']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: cluster,
    c_args: '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()))
  test(name, program, depends: [operate_programs, examples['chat']],
    protocol: 'tap', suite: 'operate', timeout: 300)
endforeach

foreach name : ['doctor', 'tutorial']
  test(name, find_program(name + '.sh'), env: programs_env, depends: operate_programs,
    suite: 'operate', timeout: 300)
endforeach

test('links', find_program('links.py'), suite: 'operate')
