store_sources = files('reader.c', 'sender.c', 'spool.c', 'store.c')

store = declare_dependency(
  link_with: static_library('store', store_sources,
    dependencies: base, pic: true, gnu_symbol_visibility: 'hidden'),
  dependencies: base)
