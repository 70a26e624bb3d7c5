subdir('core')
subdir('protocol')
subdir('coordinator')
subdir('preload')

libelf = dependency('libelf')

agent = executable('ringd-agent',
  'agent/descendants.c',
  'agent/foreign.c',
  'agent/launch.c',
  'agent/main.c',
  'agent/process.c',
  'agent/workdir.c',
  dependencies: [agent_link, libelf],
  install: true, install_dir: libexecdir)
