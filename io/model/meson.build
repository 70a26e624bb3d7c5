# ROMIO's arithmetic, with no MPI: shared by the tracer, "ringctl io plan" and libringmpi.
iomodel = declare_dependency(
  link_with: static_library('iomodel', 'aggregators.c', 'domains.c', 'record.c', 'view.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)
