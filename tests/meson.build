tests_include = include_directories('.')

# A test program defines test_suite(); this supplies main().
test_main = declare_dependency(
  link_with: static_library('test_main', 'support/main.c',
    include_directories: tests_include, dependencies: check),
  include_directories: tests_include,
  dependencies: [check, base])

subdir('unit')
subdir('sim')
subdir('jobsim')
subdir('queuesim')
subdir('e2e')
subdir('jobs')
subdir('netns')

test('demo', find_program('../scripts/demo'), env: programs_env,
  depends: [cluster_programs, examples['heat']],
  suite: 'e2e', timeout: 120)
subdir('ringmpi')
subdir('languages')
subdir('io')
subdir('chaos')
subdir('operate')
subdir('release')
subdir('fuzz')
