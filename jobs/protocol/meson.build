roster = declare_dependency(
  link_with: static_library('roster', 'roster.c',
    dependencies: [job_record, ring_private], pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: [job_record, ring_private])

hostfile_path = declare_dependency(
  link_with: static_library('hostfile_path', 'hostfile_path.c',
    dependencies: hosts, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: hosts)

frames = declare_dependency(
  link_with: static_library('frames', 'ask.c', 'fields.c', 'frames.c', 'pmi_format.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)

pieces = declare_dependency(
  link_with: static_library('pieces', 'piece.c',
    dependencies: [frames, ring_private], pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: [frames, ring_private])

hwloc = dependency('hwloc')
cores = declare_dependency(
  link_with: static_library('cores', 'cores.c', dependencies: [base, hwloc]),
  dependencies: [base, hwloc])

# What the agent shares with those who talk to it.
agent_link_dependencies = [event_loop, frames, life, ring_private, sodium]
agent_link = declare_dependency(
  link_with: static_library('agent_link',
    'caller.c',
    'content.c',
    'convoy.c',
    'copy.c',
    'cutter.c',
    'deposit.c',
    'depot.c',
    'gather.c',
    'inheritance.c',
    'lines.c',
    'program.c',
    'result.c',
    'shipment.c',
    'subscription.c',
    'supply.c',
    'wire.c',
    dependencies: agent_link_dependencies),
  dependencies: agent_link_dependencies)
