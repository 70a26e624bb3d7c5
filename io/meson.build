subdir('model')
subdir('report')
subdir('trace')

# It exports only MPI's names, lest its copy of libring displace a program's own.
iotrace = shared_library('ringd-iotrace', iotrace_sources, dependencies: iotrace_dependencies,
  gnu_symbol_visibility: 'hidden', link_args: '-Wl,--exclude-libs,ALL',
  install: true, install_dir: libexecdir)
