simulator_library = static_library('simulator',
  'checker.c', 'clients.c', 'control.c', 'disk.c', 'engine.c', 'links.c', 'machine.c', 'process.c',
  'run.c', 'registry_checker.c', 'replica.c',
  'scenario.c', 'world.c',
  dependencies: [base, sodium])
simulator = declare_dependency(link_with: simulator_library, dependencies: core)

executable('ringsim', 'main.c', 'costs.c', dependencies: simulator)

test('sim', executable('test_sim', 'test_sim.c', dependencies: [simulator, test_main]),
  protocol: 'tap', suite: 'sim', timeout: 900)

# What follows cannot be sanitized.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# The same core, but it announces each store: accesses.h.
announcing_core = static_library('announcing_core', core_sources, store_sources,
  c_args: ['-fsanitize=thread', '-fno-builtin', '-U_FORTIFY_SOURCE', '-Dmemcpy=__tsan_memcpy',
    '-Dmemset=__tsan_memset', cc.get_supported_arguments('-Wno-tsan')],
  override_options: ['b_lto=false', 'b_coverage=false'],
  dependencies: [base, sodium])

test('traffic',
  executable('test_traffic', 'test_traffic.c', 'accesses.c', 'stores.c',
    link_with: [simulator_library, announcing_core, registry_library],
    dependencies: [base, sodium, test_main]),
  protocol: 'tap', suite: 'sim', timeout: 900)
