name: builtin
configs: []
launch_latency: 0  # as in the corpus's truth
