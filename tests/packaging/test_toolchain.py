"""Which Bazel and nvcc a build chooses, among scripts that stand in for them."""

import contextlib
import os
import platform

import pytest

import configure
from build_deps import barriers, bazel, nvcc
from build_deps.tools import BuildError

KNOWN = {
    "11.5": [35, 50, 60, 70, 75, 80, 86],
    "12.0": [50, 60, 70, 75, 80, 86, 89, 90],
    "12.9": [50, 60, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121],
    "13.0": [75, 80, 86, 89, 90, 100, 110, 120, 121],
}
SPREAD = "sm_60,sm_70,sm_80,sm_90,compute_90"


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def fake_nvcc(home, version, works="true", libraries="lib"):
    """It compiles if the shell command `works` succeeds, and then lists the headers that it read, as nvcc -MD does."""
    (home / libraries).mkdir(parents=True, exist_ok=True)
    (home / libraries / "libcudart_static.a").touch()
    header = f"{home}/bin/../include/cuda_runtime.h".replace(" ", "\\ ")
    return script(
        home / "bin/nvcc",
        f"""case $1 in
          --version) echo 'Cuda compilation tools, release {version}, V{version}.1';;
          --list-gpu-arch) echo {" ".join(f"compute_{n}" for n in KNOWN[version])};;
          *) {works} || {{ echo 'error: unsupported GNU version' >&2; exit 1; }}
             printf '%s\\n' 'trial.o : trial.cu \\' '  {header} \\' '  /usr/include/math.h' > trial.d;;
        esac""",
    )


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with only gcc on its PATH, whose conda channel is an empty folder, and so as good as offline."""
    for name in ("NVCC", "CUDA_HOME", "BAZEL", "CC", "TF_WARP_OPS_CPU_ONLY", "TF_WARP_OPS_CUDA_ARCHS", *nvcc.VARIABLES):
        monkeypatch.delenv(name, raising=False)
    script(tmp_path / "bin/gcc", "echo 15")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TF_WARP_OPS_CONDA_CHANNEL", (tmp_path / "channel").as_uri())
    return tmp_path


def cached_nvcc(machine):
    return fake_nvcc(machine / "tf_warp_ops" / nvcc.PINNED.folder, "12.9")


def toolkit_for(*argv, uses_cuda=True):
    tensorflow = configure.TensorFlow("2.19.1", "", [], uses_cuda)
    return configure.choose_toolkit(tensorflow, configure.parse_arguments(list(argv)), nvcc.local_gpus())


def choose(*argv, **options):
    toolkit = toolkit_for(*argv, **options)
    return toolkit and (toolkit.version, ",".join(toolkit.architectures))


@pytest.mark.parametrize(
    ("on_path", "gpus", "driver", "expected"),
    [
        (None, "", "", ("12.9", SPREAD)),
        ("12.0", "", "", ("12.0", SPREAD)),
        ("13.0", "", "", ("12.9", SPREAD)),
        (None, "8.6 8.6 7.5", "535.104.05", ("12.9", "sm_75,sm_86,compute_86")),
        ("11.5", "8.6", "535.104.05", ("12.9", "sm_86,compute_86")),
        ("13.0", "9.0", "570.86", ("12.9", "sm_90,compute_90")),
        ("13.0", "7.0", "580.65.06", ("12.9", "sm_70,compute_70")),
        ("13.0", "9.0", "580.65.06", ("13.0", "sm_90,compute_90")),
        ("12.0", "12.0", "575.51", ("12.9", "sm_120,compute_120")),
        (None, "14.0", "640.1", ("12.9", "sm_121,compute_121")),
        (None, "5.2", "535.104.05", ("12.9", SPREAD)),
    ],
)
def test_the_compiler_suits_the_gpu_and_its_driver(machine, capsys, on_path, gpus, driver, expected):
    cached_nvcc(machine)
    if on_path:
        fake_nvcc(machine, on_path)
    if gpus:
        script(machine / "bin/nvidia-smi", f"case $1 in *cap) printf '%s\\n' {gpus};; *) echo {driver};; esac")
    assert choose() == expected
    assert ("passed over" in capsys.readouterr().err) == (on_path not in (None, expected[0]))


def test_a_named_compiler_wins_if_it_works(machine, monkeypatch):
    fake_nvcc(machine, "12.0")
    monkeypatch.setenv("CUDA_HOME", str(fake_nvcc(machine / "home", "13.0").parent.parent))
    assert choose() == ("13.0", "sm_75,sm_80,sm_90,compute_90")
    fake_nvcc(machine / "home", "11.5")
    cached_nvcc(machine)
    assert choose() == ("12.9", SPREAD)
    monkeypatch.setenv("NVCC", str(fake_nvcc(machine / "named", "13.0")))
    assert choose("--cuda-archs", "9.0") == ("13.0", "sm_90")
    fake_nvcc(machine / "named", "11.5")
    with pytest.raises(BuildError, match=r"is CUDA 11\.5, and the kernels need 12\.0 .* Unset NVCC"):
        choose()


def test_cuda_13_is_taken_for_a_driver_that_is_named(machine):
    fake_nvcc(machine, "13.0")
    assert choose("--cuda-archs", "90", "--driver", "580") == ("13.0", "sm_90")


def test_the_trial_sees_the_variables_that_bazel_will_give_and_no_others(machine, monkeypatch):
    found = fake_nvcc(machine, "12.0", works='[ "$NVCC_CCBIN $NVCC_PREPEND_FLAGS $OTHER" = "g++-13 -w -O1 " ]')
    pinned = cached_nvcc(machine)
    assert toolkit_for().nvcc == str(pinned)
    for name, value in {"NVCC_CCBIN": "g++-13", "NVCC_PREPEND_FLAGS": "-w -O1", "OTHER": "set"}.items():
        monkeypatch.setenv(name, value)
    flags = configure.bazel_flags(None, toolkit_for())
    assert f"--repo_env=WARP_NVCC={found}" in flags
    assert '--repo_env=WARP_NVCC_VARIABLES={"NVCC_CCBIN": "g++-13", "NVCC_PREPEND_FLAGS": "-w -O1"}' in flags


def test_the_pinned_compiler_keeps_its_own_gcc_unless_the_machine_could_not_link_the_result(machine, monkeypatch):
    cached_nvcc(machine)
    monkeypatch.setenv("NVCC_CCBIN", "for-another-nvcc")
    assert toolkit_for().variables == {}
    gcc = script(machine / "bin/gcc", "echo 8.5.0")
    assert toolkit_for().variables == {"NVCC_CCBIN": str(gcc)}


@pytest.mark.parametrize("libraries", ["lib", "lib64", f"lib/{platform.machine()}-linux-gnu"])
def test_the_runtime_is_found_behind_a_wrapper(machine, libraries):
    home = machine / "a toolkit"
    script(machine / "bin/nvcc", f'exec "{fake_nvcc(home, "12.0", libraries=libraries)}" "$@"')
    toolkit = toolkit_for()
    assert (toolkit.headers, toolkit.runtime) == (home / "include", home / libraries / "libcudart_static.a")


def test_no_gpu_kernels_under_tensorflow_cpu_or_on_request(machine):
    fake_nvcc(machine, "12.0")
    assert choose(uses_cuda=False) is None
    assert choose("--cpu-only") is None
    assert choose("--cuda-archs", "80,compute_80", uses_cuda=False) == ("12.0", "sm_80,compute_80")


@pytest.mark.parametrize(("text", "cause"), [("hopper", "Unknown CUDA"), ("35", "from 60 up"), ("99", "know sm_99")])
def test_unknown_architectures(machine, text, cause):
    cached_nvcc(machine)
    with pytest.raises(BuildError, match=cause):
        choose("--cuda-archs", text)


def test_which_bazel(machine, monkeypatch):
    cached = script(machine / "tf_warp_ops" / bazel.BAZEL.folder / "bin/bazel-real", "")
    for version in ("4.2.3", "9.0.0"):
        script(machine / "bin/bazel", f"echo bazel {version}")
        assert bazel.find()[0][0] == str(cached)
    for name in ("bazel", "bazelisk"):
        program = script(machine / "bin" / name, "echo bazel 7.4.1")
        assert bazel.find() == ([str(program)], {})
    script(program, "echo 'could not download Bazel'; exit 1")
    assert bazel.find()[0][0] == str(cached)
    monkeypatch.setenv("BAZEL", str(script(machine / "mine", "")))
    assert bazel.find() == ([os.environ["BAZEL"]], {})


def test_offline_the_message_says_what_to_provide(machine):
    with pytest.raises(BuildError, match=r"could not be fetched .* Set BAZEL to"):
        bazel.find()
    with pytest.raises(BuildError, match=r"could not be fetched .* Set NVCC to .* TF_WARP_OPS_CPU_ONLY=1"):
        choose()


def test_a_fetch_that_was_cut_short_is_not_trusted(machine):
    cached_nvcc(machine)
    (machine / f"tf_warp_ops/{nvcc.PINNED.folder}.unfinished").touch()
    with pytest.raises(BuildError, match="could not be fetched"):
        choose()


def test_a_machine_with_no_compiler(machine):
    (machine / "bin/gcc").unlink()
    with pytest.raises(BuildError, match=r"install g\+\+"):
        choose()


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        ("Function : Plain\n BMOV.32.CLEAR RZ, B0 ;\n BMOV.32 B6, R4 ;", None),
        ("Function : Deep\n BMOV.32.CLEAR R24, B6 ;\nFunction : Plain\n EXIT ;", "For sm_120, .* spilled in Deep\\."),
        ("", "could not read the kernels for sm_120"),
    ],
)
def test_a_release_looks_for_spilled_barriers_in_every_architecture(machine, capsys, listing, cause):
    (machine / "build.json").write_text('{"cuda_archs": ["sm_70", "sm_120", "compute_90"]}')
    body = f"case $3 in sm_70) echo 'Function : Plain';; sm_120) echo '{listing}';; *) exit 1;; esac"
    script(machine / "tf_warp_ops" / barriers.DISASSEMBLER.folder / "bin/cuobjdump", body)
    with pytest.raises(BuildError, match=cause) if cause else contextlib.nullcontext():
        barriers.check(machine)
    assert "No kernel for sm_70 spills" in capsys.readouterr().err
