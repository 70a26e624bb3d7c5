ctl_sources = files(
  'bench.c',
  'ctl.c',
  'evict.c',
  'invite.c',
  'leave.c',
  'main.c',
  'recv.c',
  'send.c',
  'status.c',
  'wait.c',
)

ctl_dependencies = [
  ring_private,
  sodium,
]

ringctl = executable('ringctl', ctl_sources, dependencies: ctl_dependencies, install: true)
