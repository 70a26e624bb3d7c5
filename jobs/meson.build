subdir('core')
subdir('protocol')
subdir('coordinator')
subdir('preload')

libelf = dependency('libelf')

account = declare_dependency(
  link_with: static_library('account', 'agent/account.c', dependencies: [frames, job_record]),
  dependencies: [frames, job_record])

site_log = declare_dependency(
  link_with: static_library('site_log', 'agent/log.c', 'agent/log_room.c',
    dependencies: [frames, job_record]),
  dependencies: [frames, job_record])

starter = executable('ringd-starter',
  'agent/agent.c',
  'agent/descendants.c',
  'agent/foreign.c',
  'agent/input.c',
  'agent/launch.c',
  'agent/leftovers.c',
  'agent/process.c',
  'agent/readers.c',
  'agent/site.c',
  'agent/workdir.c',
  'coordinator/old_orders.c',
  'coordinator/serve.c',
  'protocol/subscription.c',
  'starter/main.c',
  dependencies: [account, coordinator, agent_link, libelf, site_log],
  install: true, install_dir: libexecdir)

inspect = executable('ringd-inspect', 'inspect/main.c', 'inspect/stack.c',
  dependencies: [frames, dependency('libdw')],
  install: true, install_dir: libexecdir)
