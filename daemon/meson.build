core_sources = files(
  'core/membership/agreement.c',
  'core/membership/codec.c',
  'core/membership/core.c',
  'core/membership/departure.c',
  'core/membership/engine_watch.c',
  'core/membership/links.c',
  'core/membership/membership.c',
  'core/membership/proposal.c',
  'core/membership/view_codec.c',
  'core/traffic/handover.c',
  'core/traffic/holds.c',
  'core/traffic/lane.c',
  'core/traffic/ledger.c',
  'core/traffic/order.c',
  'core/traffic/overflow.c',
  'core/traffic/relay.c',
  'core/traffic/traffic.c',
  'core/view.c',
)

registry_library = static_library('registry',
  'core/registry/image.c',
  'core/registry/journal.c',
  'core/registry/legacy.c',
  'core/registry/operations.c',
  'core/registry/queues.c',
  'core/registry/recent.c',
  'core/registry/registry.c',
  'core/registry/table.c',
  'core/registry/tally.c',
  'core/registry/transfer.c',
  dependencies: [base, sodium])

core = declare_dependency(
  link_with: [static_library('core', core_sources, dependencies: [store, sodium]),
    registry_library],
  dependencies: [store, sodium])

net = declare_dependency(
  link_with: static_library('net',
    'log.c',
    'net/advertise.c',
    'net/beacon.c',
    'net/connection.c',
    'net/control_port.c',
    'net/hello.c',
    'net/interfaces.c',
    'net/key.c',
    'net/legacy.c',
    'net/listener.c',
    'net/lookup.c',
    'net/path_check.c',
    'net/tls.c',
    'shortage.c',
    'warnings.c',
    dependencies: [crypto, event_loop, sodium, ssl, threads]),
  dependencies: [crypto, event_loop, sodium, ssl, threads])

supervisor_sources = files(
  'clients/attachments.c',
  'clients/callers.c',
  'clients/entries.c',
  'clients/envelope.c',
  'clients/figures.c',
  'clients/health.c',
  'clients/local.c',
  'clients/locks.c',
  'clients/own_client.c',
  'clients/replica.c',
  'clients/shared_memory.c',
  'clients/subscribers.c',
  'clients/values.c',
  'cluster/disk.c',
  'cluster/engine_process.c',
  'cluster/invite.c',
  'cluster/join.c',
  'cluster/keyring.c',
  'cluster/link_setup.c',
  'cluster/peer_paths.c',
  'cluster/peers.c',
  'cluster/port_check.c',
  'cluster/rekey.c',
  'cluster/roaming.c',
  'cluster/state.c',
  'cluster/tunnel.c',
  'engine/compat/environment.c',
  'engine/pmi.c',
  'helper.c',
  'jobs/agents.c',
  'jobs/jobs.c',
  'jobs/machine.c',
  'jobs/offer.c',
  'jobs/rights.c',
  'jobs/sockets.c',
  'jobs/starters.c',
  'jobs/tethers.c',
  'supervisor/changes.c',
  'supervisor/config.c',
  'supervisor/control.c',
  'supervisor/credentials.c',
  'supervisor/eviction.c',
  'supervisor/hosts.c',
  'supervisor/leaving.c',
  'supervisor/loop.c',
  'supervisor/rekeying.c',
  'supervisor/requests.c',
  'supervisor/startup.c',
  'supervisor/status.c',
  'supervisor/supervisor.c',
)

supervisor_dependencies = [agent_link, core, cores, libconfig, net, ring_private, threads]
supervisor = declare_dependency(
  link_with: static_library('supervisor', supervisor_sources, dependencies: supervisor_dependencies),
  dependencies: supervisor_dependencies)

ringd = executable('ringd', 'supervisor/enrol.c', 'supervisor/main.c',
  dependencies: supervisor,
  install: true)

doctor = executable('ringd-doctor',
  'doctor/findings.c',
  'doctor/machine.c',
  'doctor/main.c',
  'doctor/visit.c',
  dependencies: supervisor,
  install: true,
  install_dir: libexecdir)

gate = declare_dependency(sources: files('engine/compat/descriptors.c', 'engine/compat/gate.c'),
  include_directories: root_include)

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

ciphers = declare_dependency(sources: files('engine/cipher_openssl.c', 'engine/cipher_vector.c'),
  compile_args: ipsec_mb.found() ? '-DHAVE_IPSEC_MB' : [],
  include_directories: root_include,
  dependencies: [crypto, ipsec_mb])

# It calls nothing of MPICH, but must load the same libfabric.
fabric = executable('ringd-fabric', 'engine/fabric_main.c', 'engine/compat/fabric.c',
  dependencies: [base, mpi],
  override_options: 'b_asneeded=false',
  link_args: '-Wl,--no-as-needed',
  install: true,
  install_dir: libexecdir,
  install_rpath: mpich_libdir)

engine = executable('ringd-engine',
  'engine/acceptor.c',
  'engine/compat/clearing.c',
  'engine/compat/hang_up.c',
  'engine/compat/listener.c',
  'engine/compat/own_address.c',
  'engine/compat/patience.c',
  'engine/compat/sleeper.c',
  'engine/compat/unpaced.c',
  'engine/link.c',
  'engine/main.c',
  'engine/seal.c',
  'engine/slots.c',
  'engine/worker.c',
  probe_sources,
  dependencies: [ciphers, core, gate, mpi, threads],
  install: true,
  install_dir: libexecdir,
  install_rpath: mpich_libdir)
