project('ringd', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRINGD_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wvla', '-Wundef',
  '-Wwrite-strings', '-Wpointer-arith',
  language: 'c')

threads = dependency('threads')
jansson = dependency('jansson')
sodium = dependency('libsodium')
crypto = dependency('libcrypto')
ipsec_mb = cc.find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h', required: false)
ssl = dependency('libssl')
systemd = dependency('libsystemd')
libconfig = dependency('libconfig')
check = dependency('check')

# Only libmpi itself is linked: the flags in mpich.pc would also put the MPICH prefix's own
# copies of system libraries ahead of the system's.
mpich = dependency('mpich')
mpich_link_dir = mpich.get_variable('libdir')
mpi_headers = mpich.partial_dependency(compile_args: true).as_system()
mpi = declare_dependency(dependencies: [
  mpi_headers,
  cc.find_library('mpich', dirs: mpich_link_dir),
])

# Where the installed programs find MPICH. A bundled one is not there until it is installed.
if get_option('bundle_mpich')
  mpich_prefix = get_option('prefix') / get_option('libdir') / 'ringd/mpich'
  mpich_libdir = mpich_prefix / 'lib'
  mpich_includedir = mpich_prefix / 'include'
else
  mpich_prefix = mpich.get_variable('prefix')
  mpich_libdir = mpich_link_dir
  mpich_includedir = mpich.get_variable('includedir')
endif

# Programs that only ringd's own programs start.
libexecdir = get_option('libexecdir') / 'ringd'

# Every include of the project's own names its file from here.
root_include = include_directories('.')

subdir('lib')
subdir('io')
subdir('jobs')
subdir('lib/ringmpi')
subdir('lib/fortran')
subdir('lib/python')
subdir('daemon')
subdir('ctl')
subdir('conf')
subdir('man')
subdir('packaging')
subdir('systemd')
subdir('bench')
subdir('examples')
subdir('tests')
