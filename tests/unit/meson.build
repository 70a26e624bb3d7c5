scratch = declare_dependency(
  link_with: static_library('scratch', '../support/scratch.c', dependencies: [test_main, supervisor]),
  compile_args: '-DFIXTURES="@0@"'.format(meson.project_source_root() / 'tests/release/fixtures'),
  dependencies: supervisor)

copies = declare_dependency(dependencies: core,
  link_with: static_library('copies', '../support/copies.c', include_directories: tests_include,
    dependencies: core))

yielding = declare_dependency(
  link_with: static_library('yielding', '../../daemon/engine/compat/yield.c',
    c_args: ['-Dclock_gettime=fake_clock_gettime', '-Ddladdr=fake_dladdr',
      '-Dgetrusage=fake_getrusage', '-Dsyscall=fake_syscall']))

# Each NAME is built from test_NAME.c, with these dependencies.
unit_tests = {
  'address': [],
  'archive': [scratch, tree_archive],
  'cipher': [ciphers],
  'codec': [core],
  'config': [scratch],
  'copy': [agent_link],
  'gate': [gate],
  'hosts': [hostfile_path],
  'iomodel': [iomodel],
  'ioreport': [ioreport],
  'iotiming': [ioreport],
  'samples': [],
  'key': [scratch],
  'legacy': [net],
  'life': [life],
  'lookout': [scratch, lookout],
  'pmi': [supervisor],
  'pmi_format': [frames],
  'queue': [life],
  'registry': [copies],
  'registry_values': [copies],
  'results': [scratch, site_log, agent_link],
  'slots': [core],
  'state': [scratch],
  'stream': [supervisor],
  'text': [],
  'tls': [net],
  'window': [core],
  'wire': [agent_link],
  'yield': [yielding],
}

foreach name, dependencies : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c',
    dependencies: [test_main, dependencies]), protocol: 'tap', suite: 'unit')
endforeach

test('layout', find_program('python3'), args: ['-B', files('test_layout.py')],
  env: { 'PYTHONPATH': meson.project_source_root() / 'scripts/lib' }, suite: 'unit', timeout: 120)
