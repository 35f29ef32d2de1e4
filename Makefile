# `make demo` and `make test` install what they need, and leave a working .venv/bin/opcliff.

PYTHON ?= $(if $(filter Darwin,$(shell uname)),python3.12,python3)
BIN := .venv/bin
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CCACHE_BASEDIR ?= $(CURDIR)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The engine is built in place by CMake, so pip installs only the Python half.
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt -C wheel.cmake=false
# The Python tests that start no worker.
QUICK_TESTS := shared symbols released
CPP_FILES = $(shell find src tests bench -name '*.cpp' -o -name '*.h')

.PHONY: demo test long-test quick engine everything lint format sanitize races fuzz bench packing shortcuts hunts faultless structural kernel-faults projects macos-check arm-test clean

demo: engine
	$(BIN)/opcliff hunt --backends onnx_cpu_fp32 --budget 2m --fail-on none
	$(BIN)/opcliff report --output findings/report.html

test: everything .venv/.environments build/triton/.done
	$(BIN)/ctest --preset dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not long'

long-test: everything .venv/.environments build/triton/.done
	$(BIN)/pytest --numprocesses 2 -m long

quick: everything
	$(BIN)/ctest --preset dev
	$(BIN)/pytest --quiet -k 'not test_workers' $(addprefix tests/python/test_,$(addsuffix .py,$(QUICK_TESTS)))

engine: .venv/.onnx build/dev/build.ninja
	$(BIN)/cmake --build --preset dev --target opcliff-engine opcliff_crash

everything: .venv/.all build/dev/build.ninja
	$(BIN)/cmake --build --preset dev

lint: .venv/.all build/dev/build.ninja
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/python scripts/check-layers.py
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py build/dev

format: .venv/.all
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --fix --quiet --select I .
	$(BIN)/ruff format .

sanitize: .venv/.base
	$(BIN)/cmake --preset sanitize
	$(BIN)/cmake --build --preset sanitize --target unit_tests
	$(BIN)/ctest --preset sanitize

# The engine under ThreadSanitizer, in a copy of the package, on workers that crash and hang.
# The hunts over dtypes reach tensors so large that they would take many minutes there.
races: engine
	$(BIN)/cmake --preset races
	$(BIN)/cmake --build --preset races --target opcliff-engine run_test
	rm -rf build/races/opcliff build/races/report.*
	cp -R python/opcliff build/races
	cp build/races/opcliff-engine build/races/opcliff/_native
	build/races/run_test
	ENGINE_UNDER_TEST=$(CURDIR)/build/races/opcliff/_native/opcliff-engine \
	  OPCLIFF_PYTHON=$(CURDIR)/$(BIN)/python TSAN_OPTIONS=log_path=$(CURDIR)/build/races/report \
	  $(BIN)/pytest -k 'not dtype' $(addprefix tests/python/test_,isolation.py packing.py hunt.py)
	! grep -s . build/races/report.*

# Needs clang with libFuzzer (on Debian: clang and libclang-rt-dev).
FUZZ_SECONDS ?= 300
fuzz: .venv/.base
	$(BIN)/cmake --preset fuzz
	$(BIN)/cmake --build build/fuzz --target suite_fuzz worker_fuzz
	mkdir -p build/fuzz/suites build/fuzz/replies
	cp python/opcliff/suites/*.yaml tests/python/real-faults.yaml tests/fuzz/suites/* build/fuzz/suites
	cp tests/fuzz/replies/* build/fuzz/replies
	cd build/fuzz && ./suite_fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=20 suites
	cd build/fuzz && ./worker_fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -timeout=20 replies

bench: everything
	build/dev/kernels_bench
	for runtime in onnx executorch inductor; do \
	  $(BIN)/python bench/throughput.py --backend $${runtime}_cpu_fp32 || exit; done
	$(BIN)/python bench/scale.py
	$(BIN)/python bench/page.py

packing: everything
	$(BIN)/python bench/packing.py --backend onnx_cpu_fp32
	$(BIN)/python bench/packing.py --backend executorch_cpu_fp32

# VENVS names other virtual environments to try, such as one with the oldest torch.
shortcuts: everything
	$(BIN)/python bench/shortcuts.py $(VENVS)

hunts: everything
	$(BIN)/python bench/hunts.py

faultless: engine
	$(BIN)/python bench/faultless.py

structural: engine
	$(BIN)/python bench/structural.py

kernel-faults: engine build/triton/.done
	PYTHONPATH=$(CURDIR)/build/triton $(BIN)/python bench/kernel_faults.py

projects: everything
	$(BIN)/python bench/projects.py

# It configures from the build folder, as Zig writes a file named `-` where CMake means its output.
# MACOS_TARGETS narrows it: CI has no time for the tests and their libraries.
macos-check: build/macos/packages/.done
	cd build/macos && cmake -S ../.. --preset macos
	$(BIN)/cmake --build --preset macos --target $(or $(MACOS_TARGETS),all)
	$(BIN)/python scripts/check-mach-o.py build/macos/opcliff-engine build/macos/libopcliff_crash.so

# ARM_TESTS names the folders of tests/cpp to run. CI has time for a few.
ARM_TESTS ?= $(notdir $(patsubst %/,%,$(wildcard tests/cpp/*/)))
arm-test: build/arm/packages/.done
	$(BIN)/cmake --preset arm
	$(BIN)/cmake --build --preset arm --target $(ARM_TESTS:=_test)
	$(BIN)/ctest --preset arm --tests-regex "^($$(echo $(ARM_TESTS) | tr ' ' '|'))$$"

clean:
	rm -rf build python/opcliff/_native

.venv/.base: scripts/system-packages.sh
	scripts/system-packages.sh
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip cmake ninja
	touch $@

.venv/.onnx: .venv/.base pyproject.toml constraints.txt
	$(INSTALL) --editable '.[onnx]'
	touch $@

.venv/.all: .venv/.base pyproject.toml constraints.txt
	scripts/system-packages.sh --browser
	$(INSTALL) --editable '.[onnx,executorch,openvino,iree,coreml,coreai,webgpu,cluster,dev]'
	command -v chromium || command -v google-chrome || $(BIN)/playwright install --with-deps chromium
	touch $@ .venv/.onnx

# A Mac has a GPU, and so needs no software adapter.
.venv/.environments: .venv/.all | everything
	PIP_CONSTRAINT=$(CURDIR)/constraints.txt $(BIN)/opcliff install litert
	$(if $(filter Linux,$(shell uname)),$(BIN)/opcliff install webgpu)
	touch $@

# Apart from the other packages, as Inductor takes other paths where it finds Triton.
build/triton/.done: constraints.txt | .venv/.base
	mkdir -p $(@D)
	$(if $(filter Linux,$(shell uname)),$(BIN)/pip install --quiet --no-deps --upgrade --constraint $< --target $(@D) triton)
	touch $@

build/dev/build.ninja: | .venv/.base
	$(BIN)/cmake --preset dev

# This Zig has Clang and libc++ 18, the age of Xcode 16's.
build/macos/packages/.done: | .venv/.base
	$(BIN)/pip install --quiet --upgrade --target $(@D) ziglang==0.13.0.post1
	scripts/unpack-packages.sh $(@D) source cli11 fmtlib nlohmann-json3 yaml-cpp highway xxhash \
	  googletest benchmark
	touch $@

build/arm/packages/.done: | .venv/.base
	scripts/system-packages.sh --arm
	scripts/unpack-packages.sh $(@D) arm64 $$(scripts/system-packages.sh --list-libraries)
	touch $@
