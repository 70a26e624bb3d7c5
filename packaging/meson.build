docdir = get_option('datadir') / 'doc/ringd'
install_data('../LICENSE', install_dir: docdir)

if get_option('bundle_mpich')
  meson.add_install_script('bundle_mpich.py', mpich.get_variable('prefix'), mpich_link_dir,
    get_option('libdir') / 'ringd/mpich', docdir / 'bundled')
endif
