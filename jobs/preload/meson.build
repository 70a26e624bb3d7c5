# Debian gives MPICH's libraries other names. Jobs find these under those names, and so run on the
# ring's MPICH, which has the same ABI.
foreach alias, real : { 'mpich': 'mpi', 'mpichfort': 'mpifort', 'mpichcxx': 'mpicxx' }
  library = cc.find_library(real, dirs: mpich_link_dir, required: false)
  if library.found()
    shared_library(alias, 'alias.c', soversion: '12', dependencies: library,
      override_options: ['b_asneeded=false', 'b_sanitize=none'], link_args: '-Wl,--no-as-needed',
      install_rpath: mpich_libdir,
      install: true, install_dir: libexecdir / 'preload')
  endif
endforeach

# Stand-ins for calls that MPICH and libfabric make, which are kept with the others of their kind.
compat = '../../daemon/engine/compat'
stand_ins = {
  'endings': [compat / 'descriptor.c', compat / 'endings.c', compat / 'own_segment.c'],
  'nodename': [compat / 'node_name.c'],
  'ownaddress': [compat / 'one_address.c', compat / 'own_address.c'],
  'ports': [compat / 'port_reuse.c'],
  'yield': [compat / 'yield.c'],
}
foreach name, sources : stand_ins
  shared_module('ringd-' + name, sources, 'preloaded.c',
    override_options: 'b_sanitize=none',
    include_directories: root_include, install: true, install_dir: libexecdir / 'preload')
endforeach
