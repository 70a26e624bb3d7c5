# A cgroup can limit a job's memory only if the daemon is in one beside it. An older systemd would
# fail to start the next daemon in a unit whose cgroup had been divided so.
delegation = (systemd.version().version_compare('>= 254') ?
  'Delegate=memory\nDelegateSubgroup=daemon' : 'Delegate=')

systemd_paths = {
  'delegation': delegation,
  'launcher_delegation': delegation.split('\n')[0], # the launcher makes that subgroup itself
  'bindir': get_option('prefix') / get_option('bindir'),
  'datadir': get_option('prefix') / get_option('datadir'),
  'libexecdir': get_option('prefix') / libexecdir,
  'unitdir': get_option('prefix') / 'lib/systemd/system',
}

configure_file(input: 'ringd.service.in', output: 'ringd.service', configuration: systemd_paths,
  install_dir: systemd_paths['unitdir'])
configure_file(input: 'ringd-launcher@.service.in', output: 'ringd-launcher@.service',
  configuration: systemd_paths, install_dir: systemd_paths['unitdir'])
install_data('ringd-launcher.socket', install_dir: systemd_paths['unitdir'])
install_data('launcher.conf', install_dir: get_option('datadir') / 'ringd')

# Under share/, systemd finds a user unit for ~/.local as well as for /usr and /usr/local.
install_data(
  configure_file(input: 'ringd-user.service.in', output: 'ringd-user.service',
    configuration: systemd_paths),
  rename: 'ringd.service', install_dir: get_option('datadir') / 'systemd/user')

configure_file(input: 'setup-service.in', output: 'setup-service', configuration: systemd_paths,
  install_dir: libexecdir, install_mode: 'rwxr-xr-x')
