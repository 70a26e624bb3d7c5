# What "ringctl io" makes of the records: summaries, advice, plans, text and HTML.
ioreport = declare_dependency(
  link_with: static_library('ioreport',
    'advice.c', 'comparison.c', 'html.c', 'picture.c', 'plan.c', 'report.c', 'summary.c', 'text.c',
    'timeline.c', 'trials.c', 'words.c',
    dependencies: iomodel),
  dependencies: iomodel)
