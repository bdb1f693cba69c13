import numpy as np
import pytest

from sampling import Sampler

SHARES = np.array([0.1, 0.4, 0.2, 0.3])


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 1}, SHARES),
        ({"temperature": 0.5}, SHARES**2),
        ({"temperature": 1e-320}, [0, 1, 0, 0]),
        ({"temperature": 1e300}, [1, 1, 1, 1]),
        ({"temperature": 1, "top_k": 2}, [0, 4, 0, 3]),
        ({"temperature": 1, "top_k": 99}, SHARES),
        ({"temperature": 1, "top_p": 0.75}, [0, 4, 2, 3]),
        ({"temperature": 1, "top_p": 1e-9}, [0, 1, 0, 0]),
        ({"temperature": 1, "top_k": 3, "top_p": 0.75}, [0, 4, 0, 3]),
    ],
)
def test_tokens_come_as_often_as_they_should(options, weights):
    sample, logits = Sampler(np.random.default_rng(0), **options), np.float32(np.log(SHARES) + 1000)
    seen = np.bincount([sample(logits) for _ in range(3000)], minlength=4) / 3000
    np.testing.assert_allclose(seen, np.divide(weights, np.sum(weights)), atol=0.03)
    assert (seen == 0).tolist() == [weight == 0 for weight in weights]
