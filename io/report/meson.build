# What "ringctl io" makes of the records: summaries, advice, plans, text and HTML.
ioreport = declare_dependency(
  link_with: static_library('ioreport',
    'advice.c', 'comparison.c', 'html.c', 'picture.c', 'plan.c', 'report.c', 'summary.c', 'text.c',
    'timeline.c', 'trials.c', 'words.c',
    # A job can store any numbers in its record. Absurd ones may give absurd sums, and no worse.
    c_args: '-fwrapv',
    dependencies: iomodel),
  dependencies: iomodel)
