lib_include = include_directories('.')

subdir('common')
subdir('hosts')
subdir('iomodel')
subdir('ioreport')
subdir('ringmpi')
