from tests.calls import every_call, make_call
from tests.support import repeatable, value_and_gradients


@every_call
def test_every_function_and_gradient(name, deterministic):
    function, inputs = make_call(name)
    repeatable(lambda: value_and_gradients(function, inputs))
