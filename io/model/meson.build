# ROMIO's arithmetic and a file's record, with no MPI: for the tracer, ringctl and libringmpi.
iomodel = declare_dependency(
  link_with: static_library('iomodel', 'aggregators.c', 'domains.c', 'lane.c', 'meeting.c',
    'record.c', 'stored.c', 'table.c', 'timing.c', 'traffic.c', 'view.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)
