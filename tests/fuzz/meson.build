# libFuzzer targets. They link only with Clang, so only scripts/fuzz builds them.
memory = declare_dependency(dependencies: core,
  link_with: static_library('memory', 'memory.c', include_directories: tests_include,
    dependencies: core, build_by_default: false))

# Each NAME is built from fuzz_NAME.c, with these dependencies, and starts from seeds/NAME.*.
fuzz_targets = {
  'address': [base],
  'agent': [agent_link],
  'archive': [tree_archive],
  'codec': [core],
  'config': [supervisor],
  'control': [supervisor],
  'copies': [agent_link],
  'health': [supervisor],
  'hostfile': [hosts],
  'ioreport': [ioreport],
  'key': [supervisor],
  'lane': [memory],
  'launcher': [frames],
  'lines': [agent_link],
  'local': [supervisor],
  'pmi': [supervisor],
  'policy': [launcher_policy],
  'reader': [memory],
  'registry': [copies],
  'shares': [agent_link, declare_dependency(sources: files('../../ctl/scatter/shares.c'))],
  'state': [supervisor],
}

fuzz_options = {
  'include_directories': tests_include,
  'link_args': '-fsanitize=fuzzer',
  'build_by_default': false,
}
fuzzers = []
foreach name, dependencies : fuzz_targets
  fuzzers += executable('fuzz_' + name, 'fuzz_' + name + '.c', dependencies: dependencies,
    kwargs: fuzz_options)
endforeach
foreach name, type : {'order': 'FRAME_A', 'relay': 'FRAME_B'}
  fuzzers += executable('fuzz_' + name, 'fuzz_frames.c', c_args: '-DFRAME_TYPE=' + type,
    dependencies: memory, kwargs: fuzz_options)
endforeach
alias_target('fuzzers', fuzzers)
