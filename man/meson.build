install_man(
  'ringctl.1',
)
