# The jobs' simulator: docs/testing.md.
test('jobsim',
  executable('jobsim', 'agents.c', 'leaders.c', 'main.c', 'processes.c', 'ring.c', 'scenario.c',
    'vaults.c',
    '../support/seeded.c', include_directories: tests_include, dependencies: [account, coordinator]),
  args: ['1', '1000'], suite: 'sim', timeout: 300)
