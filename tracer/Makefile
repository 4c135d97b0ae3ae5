# Builds the NVBit tool: make NVBIT_PATH=<an unpacked NVBit release, 1.7.6 or later>
# Needs nvcc 12.3 or later and a C++17 compiler.

BUILD ?= ../build/tracer
NVCC ?= nvcc
ARCH ?= all
CXXFLAGS ?= -O2
# The driver's own library, or else the toolkit's stub of it.
CUDA_LIBS ?= $(if $(shell $(CXX) -shared -o /dev/null -l:libcuda.so.1 2>/dev/null && echo found),-l:libcuda.so.1,-lcuda)

NVBIT_CORE := $(patsubst %/libnvbit.a,%,$(firstword $(wildcard $(NVBIT_PATH)/core/libnvbit.a $(NVBIT_PATH)/libnvbit.a)))
ifeq ($(and $(NVBIT_PATH),$(NVBIT_CORE)),)
$(error NVBit is missing$(if $(NVBIT_PATH),: there is no libnvbit.a in $(NVBIT_PATH) or its core/). \
  Unpack a release from https://github.com/NVlabs/NVBit/releases and run `make tracer NVBIT_PATH=<its directory>`)
endif
ifeq ($(shell command -v $(NVCC)),)
$(error $(NVCC) is missing. Install the CUDA toolkit, 12.3 or later, and put it on PATH or set NVCC)
endif

# In NVIDIA's wheels, nvcc looks for its own libraries in a folder that does not exist.
NVCC_LIBS := $(dir $(realpath $(shell command -v $(NVCC))))../lib

INCLUDES := -I. -isystem $(NVBIT_CORE)
CUDA := $(NVCC) -ccbin $(CXX) -arch=$(ARCH) -std=c++17 -O3 -Xcompiler -fPIC
HOST_OBJECTS := $(patsubst %.cpp,$(BUILD)/%.o,$(wildcard core/*.cpp tool/*.cpp))

$(BUILD)/gcl_tracer.so: $(HOST_OBJECTS) $(BUILD)/tool/probes.o $(BUILD)/tool/nvbit_support.o $(NVBIT_CORE)/libnvbit.a
	$(CUDA) -shared -Xlinker --no-undefined $^ -L$(NVCC_LIBS) $(LDFLAGS) $(CUDA_LIBS) -lpthread -ldl -o $@

$(BUILD)/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -fPIC -Wall -Wextra -MMD -MP $(CPPFLAGS) $(CXXFLAGS) $(INCLUDES) -c $< -o $@

$(BUILD)/tool/probes.o: tool/probes.cu tool/primitives.cuh core/protocol.hpp
	@mkdir -p $(@D)
	$(CUDA) $(INCLUDES) -Xptxas -astoolspatch --keep-device-functions -c $< -o $@

$(BUILD)/tool/nvbit_support.o: tool/nvbit_support.cu
	@mkdir -p $(@D)
	$(CUDA) $(INCLUDES) -Xptxas -cloning=no -dc $< -o $@

-include $(HOST_OBJECTS:.o=.d)
