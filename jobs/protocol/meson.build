roster = declare_dependency(
  link_with: static_library('roster', 'roster.c',
    dependencies: ring_private, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: ring_private)

hostfile_path = declare_dependency(
  link_with: static_library('hostfile_path', 'hostfile_path.c',
    dependencies: hosts, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: hosts)

# What the agent shares with the coordinator.
agent_link_dependencies = [event_loop, ring_private]
agent_link = declare_dependency(
  link_with: static_library('agent_link',
    'fields.c', 'frames.c', 'program.c', 'subscription.c', 'version1.c', 'wire.c',
    dependencies: agent_link_dependencies),
  dependencies: agent_link_dependencies)
