install_man(
  'ring.3',
  'ringctl.1',
  'ringd-io.7',
  'ringd-jobs.7',
  'ringd.8',
  'ringd.conf.5',
  'ringexec.1',
  'ringmpi.3',
)

# The man pages leave the limits to it.
install_data('../docs/limits.md', install_dir: get_option('datadir') / 'doc/ringd')
