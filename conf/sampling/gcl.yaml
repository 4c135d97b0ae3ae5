method: gcl
target_error_percent: null  # the command line's default
seed: 0
