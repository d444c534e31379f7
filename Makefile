# Every target sets up what it needs, in .venv. docs/architecture.md lists the checks.
PYTHON ?= python3
TENSORFLOW ?= tensorflow==2.22.*
ARGS ?=
SEEDS ?= 120

BIN := .venv/bin
PIP_FLAGS := --quiet --disable-pip-version-check
BAZEL_PY := $(BIN)/python build_deps/bazel.py
CC_FILES = $(shell find cc -name '*.h' -o -name '*.cc' -o -name '*.cu' -o -name '*.cuh' -o -name '*.inc')
# A development build is for the first GPU here, or for sm_90 if there is none.
GPU_ARCH = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -m1 '^[0-9]')

.PHONY: build demo test lint format sanitize benchmark wheel clean

build: .configure.bazelrc
	$(BAZEL_PY) install

demo: build .venv/examples.installed
	$(BIN)/python -m examples.stereo $(ARGS)

test: build .venv/examples.installed .venv/test.installed
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: .venv/lint.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CC_FILES)
	$(BIN)/mypy

format: .venv/lint.installed
	$(BIN)/ruff format
	$(BIN)/ruff check --fix
	$(BIN)/clang-format -i $(CC_FILES)

sanitize: .configure.bazelrc
	$(BAZEL_PY) test --config=asan --test_arg=$(SEEDS) //cc/tests:all
	$(BAZEL_PY) test --config=tsan --test_arg=$(SEEDS) //cc/tests:sweep_baseline //cc/tests:buffer_pool

benchmark: build .venv/benchmarks.installed
	$(BIN)/python -m benchmarks $(ARGS)

wheel: .venv/tensorflow.installed
	$(BIN)/python configure.py
	PYTHON=$(BIN)/python ./pip_pkg.sh dist

clean:
	rm -rf .venv .configure.bazelrc tf_warp_ops/lib bazel-* dist out

.configure.bazelrc: configure.py .venv/tensorflow.installed
	$(BIN)/python configure.py --cuda-archs "$(or $(TF_WARP_OPS_CUDA_ARCHS),$(GPU_ARCH),90)"

.venv/tensorflow.installed:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PIP_FLAGS) "$(if $(GPU_ARCH),$(subst tensorflow==,tensorflow[and-cuda]==,$(TENSORFLOW)),$(TENSORFLOW))" "tomli; python_version < '3.11'"
	touch $@

# The packages of one extra in pyproject.toml.
.venv/%.installed: pyproject.toml .venv/tensorflow.installed
	$(BIN)/python build_deps/extras.py $* | xargs $(BIN)/pip install $(PIP_FLAGS) "$(TENSORFLOW)"
	touch $@
