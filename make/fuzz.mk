.PHONY: fuzz

FUZZ_SECONDS ?= 240
FUZZ_CXX ?= clang++
FUZZ_BUILD ?= build/fuzz
SCANNER := src/gcl_sampler/_native/scan
FUZZ_SOURCES := fuzz/scanner.cpp $(filter-out %/module.cpp,$(wildcard $(SCANNER)/*.cpp))

$(FUZZ_BUILD)/scanner: $(FUZZ_SOURCES) $(wildcard $(SCANNER)/*.hpp $(SCANNER)/../opcodes/*.hpp)
	@mkdir -p $(@D)
	$(FUZZ_CXX) -std=c++17 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-D_GLIBCXX_ASSERTIONS -I$(dir $(SCANNER)) $(FUZZ_SOURCES) -o $@

## Fuzz the trace scanner under AddressSanitizer and UBSan for FUZZ_SECONDS. Needs clang with libFuzzer.
fuzz: $(FUZZ_BUILD)/scanner $(INSTALLED)
	$(PYTHON) -m fuzz.seeds $(FUZZ_BUILD)
	$< $(FUZZ_BUILD)/large-*
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=20 -dict=fuzz/scanner.dict -print_final_stats=1 \
		-artifact_prefix=$(FUZZ_BUILD)/ $(FUZZ_BUILD)/corpus
