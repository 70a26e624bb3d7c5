install_man(
  'ringctl.1',
  'ringmpi.3',
)
