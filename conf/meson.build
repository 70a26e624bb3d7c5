install_data('ringd.conf', install_dir: get_option('datadir') / 'ringd')

completions = get_option('datadir') / 'bash-completion/completions'
install_data('ringctl.bash', rename: 'ringctl', install_dir: completions)
install_symlink('ringd', pointing_to: 'ringctl', install_dir: completions)
