systemd_paths = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'datadir': get_option('prefix') / get_option('datadir'),
  'unitdir': get_option('prefix') / 'lib/systemd/system',
}

configure_file(input: 'ringd.service.in', output: 'ringd.service', configuration: systemd_paths,
  install_dir: systemd_paths['unitdir'])

# Under share/, systemd finds a user unit for ~/.local as well as for /usr and /usr/local.
install_data(
  configure_file(input: 'ringd-user.service.in', output: 'ringd-user.service',
    configuration: systemd_paths),
  rename: 'ringd.service', install_dir: get_option('datadir') / 'systemd/user')

configure_file(input: 'setup-service.in', output: 'setup-service', configuration: systemd_paths,
  install_dir: libexecdir, install_mode: 'rwxr-xr-x')
