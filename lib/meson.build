subdir('base')
subdir('store')
subdir('ring')
