hosts = declare_dependency(
  link_with: static_library('hosts', 'hostfile.c', 'placement.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)

life = declare_dependency(
  link_with: static_library('life', 'life.c', 'outcome.c', 'processes.c', 'shape.c',
    dependencies: base),
  dependencies: base)
