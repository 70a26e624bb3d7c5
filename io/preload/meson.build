# The library that "ringctl run --trace-io" preloads.
iopreload_sources = files('choice.c', 'handlers.c', 'system.c', 'trial.c', 'wrap.c')
