hosts = declare_dependency(
  link_with: static_library('hosts', 'hostfile.c', 'placement.c', 'ranges.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)

job_record = declare_dependency(
  link_with: static_library('job_record', 'order.c', 'record.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)

life = declare_dependency(
  link_with: static_library('life', 'attempts.c', 'batch.c', 'capacity.c', 'deadlines.c',
    'dealer.c', 'grants.c', 'life.c', 'outcome.c', 'plan.c', 'processes.c', 'queue.c', 'shape.c',
    'sweep.c', 'warden.c',
    dependencies: job_record),
  dependencies: [hosts, job_record])
