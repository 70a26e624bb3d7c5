# The queue's simulator: docs/testing.md.
test('queuesim',
  executable('queuesim', 'agents.c', 'checks.c', 'main.c', 'ring.c', 'scenario.c',
    '../support/seeded.c', include_directories: tests_include, dependencies: life),
  args: ['1', '150'], suite: 'sim', timeout: 300)
