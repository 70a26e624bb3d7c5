# With none of libring's own code, for which the simulator stands in.
coordinator_dependencies = [frames, hosts, life]
coordinator = declare_dependency(
  link_with: static_library('coordinator',
    'coordinator.c',
    'custody.c',
    'elastic.c',
    'hosts.c',
    'kept.c',
    'names.c',
    'pmi.c',
    'posts.c',
    'recorder.c',
    'refuge.c',
    'restart.c',
    'spawn.c',
    'tunnels.c',
    'worlds.c',
    '../protocol/roster.c',
    dependencies: coordinator_dependencies),
  dependencies: coordinator_dependencies)
