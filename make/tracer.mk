.PHONY: tracer test-gpu test-tracer-races

## Build the NVBit tool into build/tracer: make tracer NVBIT_PATH=<an unpacked NVBit release>
tracer:
	$(MAKE) -C tracer NVBIT_PATH=$(abspath $(NVBIT_PATH))

## Trace the corpus on this machine's GPU, and compare it with the emulator. Needs NVBIT_PATH too.
test-gpu: tracer $(INSTALLED)
	GCL_SAMPLER_TEST_GPU=1 $(PYTHON) -m pytest tests/tracing/test_on_gpu.py

## Run the tracer's tests under ThreadSanitizer. Needs NVBIT_PATH.
test-tracer-races: $(INSTALLED)
	TRACER_TEST_FLAGS="-O1 -g -fsanitize=thread" $(PYTHON) -m pytest tests/tracing/test_ring.py tests/tracing/test_tool.py
