# A node's side of what is sent to it.
intake = declare_dependency(
  link_with: static_library('intake', 'draft.c', 'intake.c', 'target_path.c', 'target_depot.c',
    'tidy.c', dependencies: agent_link),
  dependencies: agent_link)
