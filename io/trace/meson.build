# The library that "ringctl run --trace-io" preloads.
iotrace_sources = files(
  'decode.c',
  'exchange.c',
  'handlers.c',
  'hints.c',
  'opening.c',
  'ordered.c',
  'peers.c',
  'pmpi.c',
  'publish.c',
  'trace.c',
  'wrap.c',
)

# Only MPI's headers: the traced program brings the library.
iotrace_dependencies = [mpi_headers, iomodel, ring_private, threads]
