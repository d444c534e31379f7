# Every target sets up what it needs, in .venv. docs/architecture.md lists the checks.
PYTHON ?= python3
TENSORFLOW ?= tensorflow==2.22.*
ARGS ?=
SEEDS ?= 120
AVX ?= on

BIN := .venv/bin
PIP_FLAGS := --quiet --disable-pip-version-check
BAZEL_PY := $(BIN)/python build_deps/bazel.py
CC_FILES = $(shell find cc -name '*.h' -o -name '*.cc' -o -name '*.cu' -o -name '*.cuh' -o -name '*.inc')
HAS_GPU = $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -m1 '^[0-9]')
# A development build is for the GPU here. With none it only shows that the kernels compile,
# so one architecture is enough, and CUDA 13 will do.
CONFIGURE = $(if $(HAS_GPU)$(TF_WARP_OPS_CUDA_ARCHS)$(findstring tensorflow-cpu,$(TENSORFLOW)),,--cuda-archs 90 --driver 580)

.PHONY: build demo test lint format sanitize arm benchmark wheel release clean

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
	$(BAZEL_PY) test --config=asan --define=avx=$(AVX) --test_arg=$(SEEDS) //cc/tests:all
	$(BAZEL_PY) test --config=tsan --test_arg=$(SEEDS) //cc/tests:sweep_baseline //cc/tests:buffer_pool

# Needs Debian's or Ubuntu's g++-aarch64-linux-gnu and qemu-user.
arm: .configure.bazelrc
	@for tool in aarch64-linux-gnu-g++ qemu-aarch64; do command -v $$tool >/dev/null || \
	  { echo "$$tool is missing: apt-get install g++-aarch64-linux-gnu qemu-user" >&2; exit 1; }; done
	$(BAZEL_PY) test --config=arm --test_arg=$(SEEDS) //cc/tests:sweep_baseline

benchmark: build .venv/benchmarks.installed
	$(BIN)/python -m benchmarks $(ARGS)

wheel: .venv/build.installed
	$(BIN)/python configure.py
	PYTHON=$(BIN)/python ./pip_pkg.sh dist

release: .venv/build.installed .venv/release.installed
	$(BIN)/python -m build_deps.release dist

clean:
	rm -rf .venv .configure.bazelrc tf_warp_ops/lib bazel-* dist out

.configure.bazelrc: configure.py .venv/tensorflow.installed | .venv/build.installed
	$(BIN)/python configure.py $(CONFIGURE)

.venv/tensorflow.installed:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install $(PIP_FLAGS) "$(if $(HAS_GPU),$(subst tensorflow==,tensorflow[and-cuda]==,$(TENSORFLOW)),$(TENSORFLOW))" "tomli; python_version < '3.11'"
	touch $@

# The packages of one extra in pyproject.toml.
.venv/%.installed: pyproject.toml .venv/tensorflow.installed
	$(BIN)/python build_deps/extras.py $* | xargs $(BIN)/pip install $(PIP_FLAGS) "$(TENSORFLOW)"
	touch $@
