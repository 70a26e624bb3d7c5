subdir('model')
subdir('report')
subdir('trace')
subdir('preload')

# Each library exports only what it must, lest its copy of libring displace a program's own. They
# are all made here, since the preloaded one looks for the builds of the tracer beside itself.
iotrace_options = {
  'gnu_symbol_visibility': 'hidden',
  'link_args': '-Wl,--exclude-libs,ALL',
  'install': true,
  'install_dir': libexecdir,
}
iotrace = [shared_library('ringd-iotrace', iopreload_sources, include_directories: root_include,
  dependencies: threads, kwargs: iotrace_options)]
foreach name, build : iotrace_builds
  iotrace += shared_module('ringd-iotrace-' + name, iotrace_sources, build['sources'],
    dependencies: [build['headers'], iomodel, ring_private, threads], kwargs: iotrace_options)
endforeach
