subdir('core')
subdir('protocol')
subdir('preload')

agent = executable('ringd-agent',
  'agent/foreign.c',
  'agent/launch.c',
  'agent/main.c',
  'agent/process.c',
  'agent/workdir.c',
  dependencies: [agent_link, ring_private],
  install: true, install_dir: libexecdir)
