ctl_job_sources = files(
  'copy.c',
  'job.c',
  'node.c',
  'output.c',
  'pmi.c',
  'pmi_format.c',
  'record.c',
  'spawn.c',
  'spec.c',
  'world.c',
)

ctl_job_dependencies = [agent_link, hosts, ring_private]
ctl_job = declare_dependency(
  link_with: static_library('ctl_job', ctl_job_sources, dependencies: ctl_job_dependencies),
  dependencies: ctl_job_dependencies)
