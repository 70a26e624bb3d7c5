core_sources = files(
  'core/membership/agreement.c',
  'core/membership/codec.c',
  'core/membership/membership.c',
  'core/membership/proposal.c',
  'core/registry/registry.c',
  'core/traffic/handover.c',
  'core/traffic/lane.c',
  'core/traffic/ledger.c',
  'core/traffic/order.c',
  'core/traffic/relay.c',
  'core/traffic/traffic.c',
  'core/view.c',
)

core = declare_dependency(
  link_with: static_library('core', core_sources,
    dependencies: store),
  dependencies: store)

node_sources = files(
  'clients/feed.c',
  'clients/figures.c',
  'clients/local.c',
  'clients/memory.c',
  'cluster/advertise.c',
  'cluster/departure.c',
  'cluster/engine.c',
  'cluster/eviction.c',
  'cluster/host.c',
  'cluster/invite.c',
  'cluster/join.c',
  'cluster/links.c',
  'cluster/peers.c',
  'cluster/replica.c',
  'cluster/state.c',
  'cluster/trial.c',
  'cluster/tunnel.c',
  'engine/compat/environment.c',
  'engine/pmi.c',
  'log.c',
  'net/channel.c',
  'net/control.c',
  'net/handshake.c',
  'net/key.c',
  'helper.c',
  'supervisor/config.c',
  'supervisor/node.c',
  'supervisor/requests.c',
  'supervisor/startup.c',
  'supervisor/status.c',
)

node_dependencies = [core, event_loop, libconfig, sodium, threads]
node = declare_dependency(
  link_with: static_library('node', node_sources, dependencies: node_dependencies),
  dependencies: node_dependencies)

ringd = executable('ringd', 'supervisor/enrol.c', 'supervisor/main.c',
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

gate = declare_dependency(sources: 'engine/compat/gate.c', include_directories: root_include)

# scripts/lib/mpich.sh compiles the same files, before there is a build directory.
probe_sources = files(
  'engine/compat/loopback.c',
  'engine/compat/shared_memory.c',
  'engine/compat/version.c',
  'engine/pmi.c',
  'engine/probe.c',
)

probe = executable('ringd-probe', 'engine/probe_main.c', probe_sources,
  dependencies: [core, gate, mpi],
  install: true,
  install_dir: libexecdir,
  install_rpath: mpich_libdir)

engine = executable('ringd-engine',
  'engine/acceptor.c',
  'engine/compat/descriptors.c',
  'engine/compat/hang_up.c',
  'engine/compat/listener.c',
  'engine/compat/own_address.c',
  'engine/compat/patience.c',
  'engine/compat/sleeper.c',
  'engine/link.c',
  'engine/main.c',
  'engine/seal.c',
  'engine/worker.c',
  probe_sources,
  dependencies: [core, crypto, gate, mpi, threads],
  install: true,
  install_dir: libexecdir,
  install_rpath: mpich_libdir)
