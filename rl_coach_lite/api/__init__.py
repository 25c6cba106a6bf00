"""train, load, evaluate, make_env: they wire runners, listeners and stores into the graph."""
