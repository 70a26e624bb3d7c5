subdir('core')
subdir('protocol')
subdir('files')
subdir('coordinator')
subdir('preload')
subdir('pam')

account = declare_dependency(
  link_with: static_library('account', 'agent/account.c', dependencies: [frames, job_record]),
  dependencies: [frames, job_record])

site_log = declare_dependency(
  link_with: static_library('site_log', 'agent/log.c', 'agent/log_room.c', 'agent/results.c',
    dependencies: [frames, job_record]),
  dependencies: [frames, job_record])

lookout = declare_dependency(
  link_with: static_library('lookout', 'agent/lookout.c', dependencies: agent_link),
  dependencies: agent_link)

workdir = declare_dependency(
  link_with: static_library('workdir', 'agent/inputs.c', 'agent/spread.c', 'agent/workdir.c',
    dependencies: intake),
  dependencies: intake)

starter = executable('ringd-starter',
  'agent/agent.c',
  'agent/alone.c',
  'agent/cgroup.c',
  'agent/den.c',
  'agent/descendants.c',
  'agent/environment.c',
  'agent/family.c',
  'agent/grant.c',
  'agent/granted.c',
  'agent/input.c',
  'agent/keeper.c',
  'agent/launch.c',
  'agent/leftovers.c',
  'agent/limits.c',
  'agent/pmix.c',
  'agent/porter.c',
  'agent/process.c',
  'agent/readers.c',
  'agent/resident.c',
  'agent/runner.c',
  'agent/share.c',
  'agent/shelf.c',
  'agent/site.c',
  'agent/vault.c',
  'coordinator/old_orders.c',
  'coordinator/serve.c',
  'files/server.c',
  'starter/main.c',
  dependencies: [account, coordinator, agent_link, cores, lookout, pieces, site_log, workdir],
  install: true, install_dir: libexecdir)

# Debian's pmix.pc adds a search path that is not needed, since the library is in the usual one too.
pmix = [dependency('pmix').partial_dependency(compile_args: true).as_system(), cc.find_library('pmix')]
pmix_server = executable('ringd-pmix',
  'pmix/agent.c',
  'pmix/door.c',
  'pmix/exchange.c',
  'pmix/main.c',
  'pmix/names.c',
  'pmix/spawn.c',
  'pmix/worlds.c',
  dependencies: [frames, job_record, pmix, sodium, threads], export_dynamic: true,
  install: true, install_dir: libexecdir)

inspect = executable('ringd-inspect', 'inspect/main.c', 'inspect/stack.c',
  dependencies: [frames, dependency('libdw')],
  install: true, install_dir: libexecdir)

tree_archive = declare_dependency(
  link_with: static_library('tree_archive', 'archive/pack.c', 'archive/unpack.c',
    dependencies: [agent_link, dependency('libarchive')]),
  dependencies: [agent_link, dependency('libarchive')])
archiver = executable('ringd-archive', 'archive/main.c', dependencies: tree_archive,
  install: true, install_dir: libexecdir)

launcher_policy = declare_dependency(
  link_with: static_library('launcher_policy', 'launcher/policy.c', dependencies: base),
  dependencies: base)
launcher = executable('ringd-launcher', 'launcher/main.c',
  dependencies: [launcher_policy, systemd, dependency('pam')],
  install: true, install_dir: libexecdir)
