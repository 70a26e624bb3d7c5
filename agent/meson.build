# What the agent shares with ringctl.
agent_link = declare_dependency(
  link_with: static_library('agent_link', 'fields.c', 'poller.c', 'program.c', 'wire.c',
    include_directories: '..', dependencies: common),
  include_directories: '..',
  dependencies: common)

agent = executable('ringd-agent', 'foreign.c', 'launch.c', 'main.c', 'process.c', 'workdir.c',
  dependencies: [agent_link, ring_private],
  install: true, install_dir: libexecdir)

# It exports only MPI's names, lest its copy of libring displace a program's own.
iotrace = shared_library('ringd-iotrace', iotrace_sources, dependencies: iotrace_dependencies,
  gnu_symbol_visibility: 'hidden', link_args: '-Wl,--exclude-libs,ALL',
  install: true, install_dir: libexecdir)

subdir('abi')
