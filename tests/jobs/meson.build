job_guests = [
  executable('guest', 'guest.c', dependencies: mpi, override_options: 'b_sanitize=none'),
  executable('guest-intercepting', 'guest.c', 'intercept.c', dependencies: mpi,
    export_dynamic: true, override_options: 'b_sanitize=none'),
]

# The same guest, for Debian's Open MPI.
if open_mpi.found()
  job_guests += executable('guest-openmpi', 'guest.c', dependencies: open_mpi.as_system(),
    override_options: 'b_sanitize=none')
endif

foreach name : ['run', 'launch', 'files', 'openmpi', 'endings', 'survival', 'returning', 'addresses', 'families',
    'queue', 'sweeps', 'restarts', 'users']
  test('jobs-' + name, find_program(name + '.sh'),
    depends: [job_guests, examples['grow'], examples['heat'], examples['aggregators']],
    env: { 'RINGD_BUILD': meson.project_build_root() },
    suite: 'jobs', timeout: 240)
endforeach
