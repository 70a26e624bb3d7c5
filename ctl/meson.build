subdir('job')

ctl_sources = files(
  'bench.c',
  'ctl.c',
  'elastic/elastic.c',
  'elastic/grow.c',
  'elastic/resize.c',
  'elastic/shrink.c',
  'doctor.c',
  'evict.c',
  'exec.c',
  'invite.c',
  'io/io.c',
  'io/output.c',
  'io/plan.c',
  'jobs.c',
  'kill.c',
  'leave.c',
  'main.c',
  'metrics.c',
  'names.c',
  'options.c',
  'recv.c',
  'run.c',
  'scatter.c',
  'scatter/filter.c',
  'scatter/messages.c',
  'scatter/progress.c',
  'scatter/shares.c',
  'send.c',
  'status.c',
  'top/survey.c',
  'top/table.c',
  'top/top.c',
  'wait.c',
)

ctl_dependencies = [
  ctl_job,
  ioreport,
  ring_private,
  roster,
  sodium,
]

ringctl = executable('ringctl', ctl_sources, dependencies: ctl_dependencies, install: true)
