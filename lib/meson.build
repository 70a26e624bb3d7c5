lib_include = include_directories('.')

subdir('common')
subdir('store')
subdir('ring')
subdir('hosts')
subdir('iomodel')
subdir('ioreport')
subdir('ringmpi')
