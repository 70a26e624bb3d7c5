common_sources = files(
  'address.c',
  'bytes.c',
  'error.c',
  'passing.c',
  'paths.c',
  'samples.c',
  'text.c',
  'utf8.c',
)

common = declare_dependency(
  link_with: static_library('common', common_sources,
    include_directories: lib_include, dependencies: jansson, pic: true,
    gnu_symbol_visibility: 'hidden'),
  include_directories: lib_include,
  dependencies: jansson)
