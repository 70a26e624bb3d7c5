# The package finds the libraries from its own place: see ringd/_native.py.
python_dir = get_option('libdir') / 'ringd/python'
install_subdir('ringd', install_dir: python_dir, exclude_directories: '__pycache__')
configure_file(output: 'mpich-release', command: ['echo', mpich.version()], capture: true,
  install_dir: python_dir / 'ringd')

configure_file(input: 'setup-python.in', output: 'setup-python',
  configuration: { 'python_dir': get_option('prefix') / python_dir },
  install_dir: libexecdir, install_mode: 'rwxr-xr-x')
