roster = declare_dependency(
  link_with: static_library('roster', 'roster.c',
    dependencies: ring_private, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: ring_private)
