# The programs that the benchmarks drive. None is installed.
executable('load-ring', 'load.c', 'transport_ring.c', dependencies: [base, ring])
executable('limit', 'limit.c', dependencies: [base, mpi])
executable('io-overhead', 'io_overhead.c', dependencies: [base, mpi])
executable('ping-pong', 'ping_pong.c', dependencies: mpi)
executable('restart', 'restart.c', dependencies: [base, ringmpi])
executable('reduce', 'reduce.c', dependencies: mpi)
executable('wire', 'wire.c', dependencies: base)
executable('writer', 'writer.c', dependencies: ring)

cpg = dependency('libcpg', required: false)
if cpg.found()
  executable('load-cpg', 'load.c', 'transport_cpg.c', dependencies: [base, cpg])
endif

nats = dependency('libnats', required: false)
if nats.found()
  executable('load-nats', 'load.c', 'transport_nats.c', dependencies: [base, nats])
endif
