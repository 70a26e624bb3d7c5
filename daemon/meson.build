daemon_include = include_directories('.')

core_sources = files(
  'core/agreement.c',
  'core/codec.c',
  'core/handover.c',
  'core/lane.c',
  'core/ledger.c',
  'core/membership.c',
  'core/order.c',
  'core/proposal.c',
  'core/registry.c',
  'core/relay.c',
  'core/traffic.c',
  'core/view.c',
)

core = declare_dependency(
  link_with: static_library('core', core_sources,
    include_directories: daemon_include, dependencies: store),
  include_directories: daemon_include,
  dependencies: store)

node_sources = files(
  'node/advertise.c',
  'node/channel.c',
  'node/config.c',
  'node/control.c',
  'node/departure.c',
  'node/engine.c',
  'node/eviction.c',
  'node/feed.c',
  'node/figures.c',
  'node/file.c',
  'node/handshake.c',
  'node/host.c',
  'node/invite.c',
  'node/join.c',
  'node/key.c',
  'node/links.c',
  'node/local.c',
  'node/log.c',
  'node/memory.c',
  'node/node.c',
  'node/peers.c',
  'node/pmi.c',
  'node/replica.c',
  'node/requests.c',
  'node/spawn.c',
  'node/startup.c',
  'node/state.c',
  'node/status.c',
  'node/stream.c',
  'node/trial.c',
  'node/tunnel.c',
)

node_dependencies = [core, libconfig, sodium, systemd, threads]
node = declare_dependency(
  link_with: static_library('node', node_sources, dependencies: node_dependencies),
  dependencies: node_dependencies)

ringd = executable('ringd', 'node/enrol.c', 'node/main.c',
  dependencies: [node, ring_private],
  install: true)

doctor = executable('ringd-doctor',
  'doctor/findings.c',
  'doctor/machine.c',
  'doctor/main.c',
  'doctor/visit.c',
  dependencies: [node, ring_private],
  install: true,
  install_dir: libexecdir)

gate = declare_dependency(sources: 'mpi/gate.c', include_directories: daemon_include)

# scripts/lib/mpich.sh compiles the same files, before there is a build directory.
probe_sources = files('mpi/fabric.c', 'mpi/probe.c', 'node/pmi.c')

probe = executable('ringd-probe', 'mpi/probe_main.c', probe_sources,
  dependencies: [core, gate, mpi],
  install: true,
  install_dir: libexecdir,
  install_rpath: mpich_libdir)

engine = executable('ringd-engine',
  'mpi/acceptor.c',
  'mpi/link.c',
  'mpi/main.c',
  'mpi/seal.c',
  'mpi/worker.c',
  '../agent/abi/ownaddress.c',
  probe_sources,
  dependencies: [core, crypto, gate, mpi, threads],
  install: true,
  install_dir: libexecdir,
  install_rpath: mpich_libdir)
