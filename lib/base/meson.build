base_sources = files(
  'address.c',
  'bytes.c',
  'error.c',
  'escape.c',
  'file.c',
  'frame.c',
  'passing.c',
  'paths.c',
  'samples.c',
  'text.c',
  'utf8.c',
  'writer.c',
)

base = declare_dependency(
  link_with: static_library('base', base_sources,
    include_directories: root_include, dependencies: jansson, pic: true,
    gnu_symbol_visibility: 'hidden'),
  include_directories: root_include,
  dependencies: jansson)

# Apart from the rest, so that the public libraries need no libsystemd.
event_loop = declare_dependency(
  link_with: static_library('event_loop', 'stream.c', dependencies: [base, systemd]),
  dependencies: [base, systemd])
