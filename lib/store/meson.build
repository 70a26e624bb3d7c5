store = declare_dependency(
  link_with: static_library('store', 'spool.c', 'reader.c', 'sender.c', 'store.c',
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)
