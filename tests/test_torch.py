"""What is particular to tensors."""

import numpy as np
import pytest

import arraybandits as ab
from zoo import belief, every_model, make, rows, trained

pytestmark = pytest.mark.only("torch")


@every_model
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int64"])
def test_results_have_the_inputs_floating_dtype(on, kind, dtype):
    X, y = (on(part).to(getattr(on.torch, dtype)) for part in rows(30))
    model = make(on, kind).fit(X, y)
    assert model.sample(X).dtype == (X.dtype if X.is_floating_point() else on.torch.float64)
    np.testing.assert_array_equal(
        belief(on, model), belief(on, make(on, kind).fit(*map(on, rows(30))))
    )


@every_model
def test_a_torch_generator_seeds_any_model(on, kind):
    def draws(place):
        generator = on.torch.Generator(on.device).manual_seed(3)
        return on.host(make(on, kind, random_state=generator).sample(place(rows(2)[0])))

    for place in (on, np.array):
        np.testing.assert_array_equal(draws(place), draws(place))


def test_ways_to_name_a_device(on):
    for target in [(on.device,), (on.torch.device(on.device),), ("torch", on.device)]:
        assert on.owns(trained(None, "normal").to(*target).coef_)
    with pytest.raises(ab.BackendError, match="cannot use the device 'cuda:99'"):
        trained(None, "normal").to("cuda:99")
