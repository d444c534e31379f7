"""Results recorded from Addons, PyTorch, MXNet, TensorFlow, SciPy, NumPy and RAFT."""

from tests.peer_cases import every_case, replay


@every_case("cases.npz")
def test_recorded_case(case, backend):
    replay(case)
