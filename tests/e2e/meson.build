# Real daemons on loopback: support/cluster.h.
cluster_args = '-DBUILD_DIR="@0@"'.format(meson.project_build_root())
cluster = declare_dependency(
  link_with: static_library('cluster', '../support/cluster.c',
    c_args: cluster_args, dependencies: [test_main, ring_private]),
  compile_args: cluster_args,
  dependencies: [test_main, ring_private])
cluster_programs = [ringd, engine, starter, inspect, archiver, ringctl]
slow_disk = shared_module('slow_fsync', '../chaos/slow_disk.c', override_options: 'b_sanitize=none')

# Each NAME is built from test_NAME.c, with these dependencies.
e2e_tests = {
  'bench': [],
  'jobs': [],
  'admission': [supervisor],
  'clients': [],
  'deposits': [workdir],
  'eviction': [],
  'joining': [],
  'leaving': [threads],
  'limits': [agent_link, cores],
  'locks': [],
  'messages': [],
  'power_cuts': [],
  'rekey': [supervisor],
  'restarts': [],
  'service': [],
  'stalls': [],
  'state_dir': [],
  'strangers': [],
  'values': [],
}

foreach name, dependencies : e2e_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [cluster, dependencies]),
    depends: [cluster_programs, slow_disk], protocol: 'tap', suite: 'e2e', timeout: 600)
endforeach
