"""Complex tensors, in launches and in custom operators."""

import pytest

import warpforth as wf
from tests.pytorch.test_custom_op import kernel, register
from tests.runtime.launch.test_complex_arrays import BY_ROWS, ROTATE, STRIDED

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

SPLIT = kernel(
    "Z T[*N,2], N i32, SWAPPED T[*N,2], REAL T[*N]",
    "BID-X 0 Z[]@ DUP BID-X REAL[]! BID-X 1 SWAPPED[]! BID-X 1 Z[]@ BID-X 0 SWAPPED[]!",
    *("type T f32", "precision T", "grid N"),
)


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_a_tensor_is_written_in_place(dtype):
    z = torch.randn(3, 4, dtype=dtype)
    expected = -z
    ROTATE(z)
    BY_ROWS(z.T)
    assert torch.equal(z, expected)


def test_a_conjugated_view_is_refused_since_its_memory_has_the_other_sign():
    z = torch.randn(4, dtype=torch.complex64)
    ROTATE(z)
    with pytest.raises(wf.ArgumentError, match=r"conjugated view: `tensor\.resolve_conj"):
        ROTATE(z.conj())


@pytest.mark.parametrize("view", [lambda z: z, lambda z: z.T, lambda z: z.conj()])
def test_an_operators_outputs(view):
    z = view(torch.randn(3, 4, dtype=torch.complex128))
    operator = register(SPLIT, outputs={"SWAPPED": "Z", "REAL": "Z"})
    swapped, real = operator(z)
    assert torch.equal(swapped, torch.complex(z.imag, z.real)) and torch.equal(real, z.real)
    pairs, _ = register(SPLIT, outputs=["SWAPPED", "REAL"])(z)
    assert torch.equal(pairs, torch.view_as_real(swapped))


def test_an_operator_traces():
    operator = register(SPLIT, outputs={"SWAPPED": "Z", "REAL": None})
    z = torch.randn(3, 4, dtype=torch.complex64)
    assert set(torch.library.opcheck(operator, (z,)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("source", [ROTATE, STRIDED])
@pytest.mark.parametrize("view", [lambda z: z, lambda z: z[:, 1], lambda z: z.T, lambda z: z.conj()])
def test_an_operator_writes_any_view(source, view):
    z = torch.randn(3, 4, dtype=torch.complex64)
    expected = z.clone()
    view(expected).mul_(1j)
    register(source)(view(z))
    assert torch.equal(z, expected)


def test_a_recording_refuses_a_view_that_an_operator_must_resolve():
    operator = register(SPLIT, outputs=["SWAPPED", "REAL"], zeroed=False)
    with wf.record(), pytest.raises(wf.ArgumentError, match="a replay would not copy it again"):
        operator(torch.zeros(4, dtype=torch.complex64).conj())


def test_an_operator_refuses_records():
    with pytest.raises(wf.ArgumentError, match="`X` holds PAIR records, and no tensor does"):
        register(kernel("X PAIR[1]", "1 X PAIR.a !", "record PAIR a i64 b u8"))


def test_an_operator_says_what_to_declare():
    with pytest.raises(wf.ArgumentError, match=r"declare it as `f32\[N,2\]`"):
        register(kernel("X f32[N], N i32", "0 0 X[]!"))(torch.zeros(4, dtype=torch.complex64))
