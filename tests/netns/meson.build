# Scripts that run the real programs on several hosts. Without root they exit with 77, which
# Meson takes for a skip only if it is not told that they speak TAP.
programs_env = { 'RINGD_BUILD': meson.project_build_root() }

forks = executable('forks', 'forks.c')

foreach name : ['congestion', 'grow', 'large_packets', 'relapse', 'roaming', 'seeds', 'shortage',
    'tasks']
  test(name, find_program(name + '.sh'), env: programs_env, depends: [cluster_programs, forks],
    suite: 'netns', is_parallel: name != 'tasks', timeout: 180)
endforeach
