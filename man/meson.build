install_man(
  'ring.3',
  'ringctl.1',
  'ringd.8',
  'ringd.conf.5',
  'ringmpi.3',
)
