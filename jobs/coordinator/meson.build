coordinator_dependencies = [agent_link, hosts, life, roster]
coordinator = declare_dependency(
  link_with: static_library('coordinator',
    'coordinator.c',
    'copy.c',
    'elastic.c',
    'names.c',
    'pmi.c',
    'pmi_format.c',
    'recorder.c',
    'spawn.c',
    'spec.c',
    'tunnels.c',
    dependencies: coordinator_dependencies),
  dependencies: coordinator_dependencies)
