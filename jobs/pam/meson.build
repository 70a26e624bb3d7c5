# They lie beside ringd-starter, in a build directory too.
foreach name : ['ringd', 'other']
  configure_file(input: name, output: name, copy: true, install_dir: libexecdir / 'pam')
endforeach
