# The programs that bench/run drives. None is installed.
executable('load-ring', 'load.c', 'transport_ring.c', dependencies: [common, ring])
executable('limit', 'limit.c', dependencies: [common, mpi])
executable('io-overhead', 'io_overhead.c', dependencies: [common, mpi])
executable('wire', 'wire.c', dependencies: common)

cpg = dependency('libcpg', required: false)
if cpg.found()
  executable('load-cpg', 'load.c', 'transport_cpg.c', dependencies: [common, cpg])
endif
