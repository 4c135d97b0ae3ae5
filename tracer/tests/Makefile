# Builds the stand-in programs that tests/tracing runs. cuda_program needs NVBit's headers in NVBIT_CORE.
# Each is compiled as one unit, which takes a quarter of the time.

BUILD ?= ../../build/tracer-tests
CXXFLAGS ?= -O0
COMPILE := $(CXX) -std=c++17 -Wall -Wextra -Werror -pthread -I.. $(CXXFLAGS)
SOURCES := $(wildcard ../core/* ../tool/* *.hpp)
unit = $(COMPILE) $(addprefix -include ,$(1)) -x c++ -c /dev/null

$(BUILD)/ring_program: ring_program.cpp $(BUILD)/core.o
	$(COMPILE) $^ -o $@

$(BUILD)/cuda_program: cuda_program.cpp $(BUILD)/core.o $(BUILD)/tool.o $(BUILD)/driver.o
	$(COMPILE) -isystem $(NVBIT_CORE) $^ -ldl -o $@

$(BUILD)/core.o: $(SOURCES)
	@mkdir -p $(@D)
	$(call unit,$(wildcard ../core/*.cpp)) -o $@

$(BUILD)/tool.o: $(SOURCES)
	$(call unit,$(filter-out %/driver.cpp,$(wildcard ../tool/*.cpp))) -isystem $(NVBIT_CORE) -o $@

$(BUILD)/driver.o: $(SOURCES)
	$(COMPILE) -isystem $(NVBIT_CORE) -DGCL_RING_SLOTS=8 -c ../tool/driver.cpp -o $@

$(BUILD)/libcuda.so.1: fake_libcuda.c
	@mkdir -p $(@D)
	$(CC) -shared -fPIC $< -o $@
