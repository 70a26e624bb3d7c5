# Each NAME is built from test_NAME.c, with these dependencies.
unit_tests = {
  'hosts': [hosts],
  'iomodel': [iomodel],
  'ioreport': [ioreport],
  'samples': [],
  'pmi_format': [ctl_job],
  'registry': [core],
  'text': [],
}

foreach name, dependencies : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c',
    dependencies: [test_main, dependencies]), protocol: 'tap', suite: 'unit')
endforeach
