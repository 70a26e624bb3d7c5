ring_sources = files(
  'attach.c',
  'call.c',
  'connect.c',
  'failure.c',
  'locks.c',
  'members.c',
  'protocol.c',
  'receive.c',
  'registry.c',
  'request.c',
  'send.c',
  'values.c',
)

ring_objects = static_library('ring_private', ring_sources, dependencies: store, pic: true)

# For ringd's own programs and libraries, which also use request.h and registry.h.
ring_private = declare_dependency(link_with: ring_objects, dependencies: store)

ring_library = shared_library('ring',
  link_whole: ring_objects,
  dependencies: store,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'ring.map',
  link_depends: 'ring.map',
  version: meson.project_version(),
  install: true)

# As programs outside the project see it: #include <ring.h>.
ring = declare_dependency(link_with: ring_library, include_directories: include_directories('.'))

install_headers('ring.h')

configure_file(input: 'ring.pc.in', output: 'ring.pc',
  configuration: {
    'version': meson.project_version(),
    'includedir': get_option('prefix') / get_option('includedir'),
    'libdir': get_option('prefix') / get_option('libdir'),
  },
  install_dir: get_option('libdir') / 'pkgconfig')
