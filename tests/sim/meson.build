simulator = declare_dependency(
  link_with: static_library('simulator',
    'checker.c', 'clients.c', 'disk.c', 'engine.c', 'links.c', 'machine.c', 'process.c', 'run.c',
    'scenario.c', 'world.c',
    dependencies: core),
  dependencies: core)

executable('ringsim', 'main.c', dependencies: simulator)

test('sim', executable('test_sim', 'test_sim.c', dependencies: [simulator, test_main]),
  protocol: 'tap', suite: 'sim', timeout: 900)
