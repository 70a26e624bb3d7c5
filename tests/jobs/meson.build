not_open_mpi = shared_library('mpi', 'foreign_mpi.c', soversion: '40')
job_guests = [
  executable('guest', 'guest.c', dependencies: mpi, override_options: 'b_sanitize=none'),
  executable('guest-intercepting', 'guest.c', 'intercept.c', dependencies: mpi,
    export_dynamic: true, override_options: 'b_sanitize=none'),
  executable('guest-foreign', 'foreign.c', link_with: not_open_mpi),
]

foreach name : ['run', 'endings', 'survival', 'returning', 'addresses', 'families']
  test('jobs-' + name, find_program(name + '.sh'), depends: [job_guests, examples['grow']],
    env: { 'RINGD_BUILD': meson.project_build_root() },
    suite: 'jobs', timeout: 240)
endforeach
