# What "ringctl io" makes of the records: advice, plans, text and HTML.
ioreport = declare_dependency(
  link_with: static_library('ioreport',
    'advice.c', 'html.c', 'picture.c', 'plan.c', 'report.c', 'text.c', 'words.c',
    dependencies: iomodel),
  dependencies: iomodel)
