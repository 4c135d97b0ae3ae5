name: builtin
configs: []
