roster = declare_dependency(
  link_with: static_library('roster', 'roster.c',
    dependencies: ring_private, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: ring_private)

# What the agent shares with the coordinator.
agent_link = declare_dependency(
  link_with: static_library('agent_link', 'fields.c', 'poller.c', 'program.c', 'wire.c',
    dependencies: base),
  dependencies: base)
