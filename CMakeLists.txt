cmake_minimum_required(VERSION 3.18)
project(gcl_sampler LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 COMPONENTS Interpreter Development.Module REQUIRED)
find_package(nanobind CONFIG REQUIRED)

# Each directory _native/NAME with a module.cpp becomes gcl_sampler._native._NAME.
set(native_root ${CMAKE_CURRENT_SOURCE_DIR}/src/gcl_sampler/_native)
file(GLOB bindings ${native_root}/*/module.cpp)
foreach(binding ${bindings})
  get_filename_component(directory ${binding} DIRECTORY)
  get_filename_component(name ${directory} NAME)
  file(GLOB sources ${directory}/*.cpp)
  nanobind_add_module(_${name} NOMINSIZE NB_STATIC ${sources})
  target_include_directories(_${name} PRIVATE ${native_root})
  install(TARGETS _${name} LIBRARY DESTINATION gcl_sampler/_native)
endforeach()

# Lets the emulator's loops over lanes become vector instructions. No result changes.
target_compile_options(_emulator PRIVATE -fno-math-errno -fno-trapping-math)

# The emulator's first pass goes through the tracer's own writer.
file(GLOB tracer_core tracer/core/*.cpp)
target_sources(_tracer PRIVATE ${tracer_core})
target_include_directories(_tracer PRIVATE tracer)

# Priming places lines in L2 as the timing model does.
target_sources(_cache PRIVATE ${native_root}/timing/addresses.cpp)

# The timing model's hot loop spans many files.
include(CheckIPOSupported)
check_ipo_supported(RESULT can_optimise_across_files)
set_property(TARGET _timing PROPERTY INTERPROCEDURAL_OPTIMIZATION ${can_optimise_across_files})

install(FILES models/encoder.onnx DESTINATION gcl_sampler/encoder)
install(FILES data/turing/transformer.tar.xz data/turing/transformer.truth.csv DESTINATION gcl_sampler/demo_workload)
