# GCL_SAMPLER_ACCEL_SIM names the binary. Without configs, each plan's GPU gets its stock one.
name: accel-sim
configs: []
launch_latency: 0
