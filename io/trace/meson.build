# The tracer, built for each MPI. Only their headers: the traced program brings the library.
iotrace_sources = files(
  'calls.c',
  'courier.c',
  'exchange.c',
  'files.c',
  'hints.c',
  'opening.c',
  'peers.c',
  'pending.c',
  'publish.c',
  'watch.c',
)

iotrace_builds = {
  'mpich': { 'headers': mpi_headers, 'sources': files('decode.c', 'locator_mpich.c', 'ordered.c') },
}

open_mpi = dependency('ompi-c', required: false)
if open_mpi.found()
  iotrace_builds += {
    'openmpi': {
      'headers': open_mpi.partial_dependency(compile_args: true).as_system(),
      'sources': files('locator_openmpi.c'),
    },
  }
endif
