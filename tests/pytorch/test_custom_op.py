"""Kernels as operators: their schemas, and their behaviour under PyTorch's checks, compiler and autograd."""

import itertools

import pytest

import warpforth as wf
from tests.runtime.launch.test_inference import KERNEL as SCALE
from tests.support import ROOT, directives

torch = pytest.importorskip("torch")
custom_op = pytest.importorskip("warpforth.pytorch").custom_op
pytestmark = pytest.mark.torch

ADD = wf.load(ROOT / "examples/vector-add.forth")
_serials = itertools.count()


def kernel(params, code, *more):
    return wf.compile(directives("kernel k", *more, *(f"param {each}" for each in params.split(", "))) + code)


def register(kernel, **options):
    return custom_op(f"tests::op{next(_serials)}", kernel, **options)


RAMP = kernel("OUT i64[N], N i64, STEP i64", "BID-X STEP * BID-X OUT[]!", "grid N")
# It returns two arrays, and changes a third.
TALLY = kernel(
    "X i64[N], N i64, SEEN i64[N], TWICE i64[N], LAST f32[2]",
    "BID-X X[]@ DUP 2 * BID-X TWICE[]! BID-X SEEN[]@ + BID-X SEEN[]! BID-X 0= IF 1.5 1 LAST[]! THEN",
    "grid N",
)


def operands(home, rows=3, columns=4, dtype=torch.float32):
    return [torch.randint(9, shape, device=home).to(dtype) for shape in ((rows, columns), (columns,))]


@pytest.mark.parametrize(
    ("source", "outputs", "schema"),
    [
        (SCALE, (), "(Tensor x, Tensor w, Tensor(a0!) y, float bias) -> ()"),
        (SCALE, "y", "(Tensor x, Tensor w, float bias) -> Tensor"),
        (TALLY, ["LAST", "TWICE"], "(Tensor x, Tensor(a0!) seen) -> (Tensor, Tensor)"),
        (RAMP, "OUT", "(SymInt n, SymInt step, *, Device? device=None) -> Tensor"),
        (
            kernel("IN i64[1], A-B i64, A_B i64, 2ND i64, SELF i64, DEVICE f32", "A-B IN !"),
            (),
            "(Tensor(a0!) in_, SymInt a_b, SymInt a_b_, SymInt arg_2nd, SymInt self_, float device_) -> ()",
        ),
    ],
)
def test_the_schema(source, outputs, schema):
    custom_op(f"tests::{(name := f'op{next(_serials)}')}", source, outputs=outputs)
    assert str(getattr(torch.ops.tests, name).default._schema) == f"tests::{name}{schema}"


@pytest.mark.parametrize(("dtype", "columns"), [(torch.float32, 4), (torch.bfloat16, 7)])
def test_both_forms_pass_pytorchs_checks(home, dtype, columns):
    in_place, functional = register(SCALE), register(SCALE, outputs="Y", zeroed=False)
    x, w = operands(home, 3, columns, dtype)
    y = torch.zeros_like(x)
    assert in_place(x, w, y, bias=0.5) is None
    for result in (y, functional(x, w, 0.5)):
        torch.testing.assert_close(result, x * w + 0.5, rtol=0, atol=0)
    torch.library.opcheck(in_place, (x, w, y, 1.5))
    torch.library.opcheck(functional, (x, w, 1.5))


def test_several_outputs_beside_a_mutation(home):
    tally, x, seen = register(TALLY, outputs=["LAST", "TWICE"]), *torch.arange(6, device=home).reshape(2, 3)
    last, twice = tally(x, seen)
    assert (last.tolist(), twice.tolist(), seen.tolist()) == ([0, 1.5], [0, 2, 4], [3, 5, 7])
    torch.library.opcheck(tally, (x.clone(), seen.clone()))


def test_an_operator_with_no_tensor_is_told_its_device(home):
    ramp = register(RAMP, outputs="OUT")
    torch.testing.assert_close(ramp(4, 3, device=home), torch.arange(0, 12, 3, device=home))
    assert (ramp(0, 3).device.type, ramp(5, 3, device="meta").shape) == ("cpu", (5,))
    torch.library.opcheck(ramp, (4, 3), {"device": home})


def test_an_output_takes_an_inputs_shape(home):
    a, b = torch.randn(2, 3, 5, dtype=torch.float64, device=home)
    shaped = register(ADD, outputs={"SUM": "A"})
    assert torch.equal(shaped(a, b), a + b)
    assert torch.equal(shaped(a[0, 0], b[0, 0]), a[0, 0] + b[0, 0])
    assert torch.equal(register(ADD, outputs="SUM")(a, b), (a + b).flatten())
    torch.library.opcheck(shaped, (a, b))


def test_any_strides_are_taken(home):
    x, w = operands(home, 4, 4)
    wide = torch.zeros(4, 8, device=home)
    register(SCALE)(x.T, w[:1].expand(4), wide[:, ::2], 1.0)
    assert torch.equal(wide[:, ::2], x.T * w[0] + 1) and not wide[:, 1::2].any()


def test_any_offset_is_taken(home):
    move = register(kernel("X f32[4], Y f32[4]", "0 X[] 0 Y[] 4 []MOVE"))
    x, y = torch.arange(5.0, device=home), torch.zeros(6, device=home)
    move(x[1:], y[1:5])
    assert y.tolist() == [0, 1, 2, 3, 4, 0]


def test_the_compiler_traces_both_forms_once_for_all_lengths(home):
    in_place, functional = register(SCALE), register(SCALE, outputs="Y")

    def both(x, w, y):
        in_place(functional(x + 1, w, 0.5), w, y, 2.0)
        return y - 1

    compiled = torch.compile(both, fullgraph=True, dynamic=True)
    for rows in (3, 9):
        x, w = operands(home, rows)
        y, expected = torch.zeros_like(x), ((x + 1) * w + 0.5) * w + 2
        with torch.compiler.set_stance("default" if rows == 3 else "fail_on_recompile"):
            assert torch.equal(compiled(x, w, y), expected - 1)
        assert torch.equal(y, expected)


def test_a_backward_of_kernels(home):
    scale = register(SCALE, outputs="Y")
    x, w = (each.requires_grad_() for each in operands(home, dtype=torch.float64))
    with pytest.raises(RuntimeError, match="no autograd formula"):
        scale(x, w, 0.5).sum().backward()

    def backward(ctx, gradient):
        x, w = ctx.saved_tensors
        return scale(gradient, w, 0.0), (gradient * x).sum(0), None

    scale.register_autograd(backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2]))
    assert torch.autograd.gradcheck(scale, (x, w, 0.5))
    torch.library.opcheck(scale, (x, w, 0.5))


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_a_tensor_that_requires_grad_is_not_written(backend):
    in_place, (x, w) = register(SCALE), operands("cpu")

    def overwrite(y):
        y = y * 2
        in_place(x, w, y, 0.5)
        return y

    run = torch.compile(overwrite, backend=backend, fullgraph=True) if backend else overwrite
    with pytest.raises((wf.ArgumentError, RuntimeError), match="`Y` is written in place, but requires grad"):
        run(torch.ones(3, 4, requires_grad=True))


def test_a_parameter_may_be_written_once_detached():
    in_place, (x, w), y = register(SCALE), operands("cpu"), torch.zeros(3, 4, requires_grad=True)
    torch.compile(lambda y: in_place(x, w, y.detach(), 0.5), backend="aot_eager", fullgraph=True)(y)
    assert torch.equal(y, x * w + 0.5)


def test_autograd_learns_of_a_write_through_a_copy():
    (x, w), y = operands("cpu"), torch.ones(4, 3).T
    loss = (y * torch.ones(1, requires_grad=True)).sum()
    register(SCALE)(x, w, y, 0.5)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_write_that_the_schema_lacks_is_refused():
    code = "C 4 > IF 1.0 0 X[]! THEN 1.0 0 Y[]!"
    operator = register(kernel("X f32[C], Y f32[1]", code, "const C 4"), outputs="Y")
    assert operator(torch.zeros(4)).tolist() == [1]
    with pytest.raises(wf.ArgumentError, match="writes `X` only for these types or sizes"):
        operator(torch.zeros(5))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: custom_op("add", ADD), "two identifiers"),
        (lambda: custom_op("tests::add", "add.forth"), "needs a Kernel"),
        (lambda: register(ADD, outputs="SUMS"), "did you mean `SUM`"),
        (lambda: register(ADD, outputs=2), "`outputs` is a name"),
        (lambda: register(ADD, outputs=["SUM", "sum"]), "`SUM` is named twice"),
        (lambda: register(ADD, outputs="A"), "`A` is never written"),
        (lambda: register(ADD, outputs="N"), "`N` is a scalar"),
        (lambda: register(ADD, outputs={"SUM": "N"}), "`N`, which is no input tensor"),
        (lambda: register(kernel("X i64[]", "1 X !"), outputs="X"), "`X` has no length"),
        (lambda: register(kernel("X i64[1]", "X @ DROP")), "writes no array"),
        (lambda: register(RAMP, outputs="OUT")(-1, 1), r"`OUT` .* shape would be \(-1,\)"),
        (lambda: register(ADD, outputs="SUM")(*torch.ones(2, 3)), "`A` .* holds float32"),
        (lambda: register(SCALE, outputs="Y")(torch.ones(4), torch.ones(4), 1), r"`X` .* has the shape \(4,\)"),
        (lambda: register(SCALE, outputs="Y")(torch.ones(2, 4), torch.ones(3), 1), "`W` .* has only 3 elements"),
        (lambda: register(SCALE, outputs="Y")(*operands("cpu", dtype=torch.bool), 1), "`X` makes `T` bool"),
        (
            lambda: register(SCALE, outputs="Y")(torch.ones(2, 4), torch.ones(4, device="meta"), 1),
            "`X` is on cpu, but `W` is on meta",
        ),
    ],
)
def test_a_mistake_is_explained(attempt, message):
    with pytest.raises(wf.ArgumentError, match=message):
        attempt()


def test_what_a_replay_would_not_repeat_is_refused(home):
    (x, w), zeroed, unzeroed = operands(home), register(SCALE, outputs="y"), register(SCALE, outputs="y", zeroed=False)
    with wf.record() as recording:
        with pytest.raises(wf.ArgumentError, match="would not zero its outputs"):
            zeroed(x, w, 0.5)
        with pytest.raises(wf.ArgumentError, match=r"`X` must be contiguous.*would not copy it again"):
            unzeroed(x.T.contiguous().T, w, 0.5)
        y = unzeroed(x, w, 0.5)
    x += 1
    recording.replay()
    assert len(recording) == 1 and torch.equal(y, x * w + 0.5)


BUMP = kernel("P f32[N], Q f32[N], N i32", "N 0 +DO  1.0 I P[] +!  10.0 I Q[] +!  LOOP")
REREAD = kernel("P f32[N], Q f32[N], N i32", "N 0 +DO  1.0 I Q[] +!  I P[]@ I Q[] +!  LOOP")


def test_views_that_are_equal_or_apart_may_be_copied(home):
    x = torch.zeros(2, 4, device=home)
    register(BUMP)(x[:, 0], x[:, 0])
    register(BUMP)(x[:, 1], x[:, 2])
    register(REREAD)(x[:, 3], x[:, 3])
    assert x.tolist() == [[11, 1, 10, 2]] * 2


@pytest.mark.parametrize("source", [BUMP, REREAD])
@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[0], x[:, 0]),
        lambda x: (x[:2, 0], x[1:, 0]),
        lambda x: (x[0], x[1, :1].expand(3)),
        lambda x: (torch.zeros(4), x[0].unfold(0, 2, 1)),
    ],
)
def test_an_overlap_that_a_copy_would_hide_is_refused(source, views):
    x = torch.zeros(3, 3)
    with pytest.raises(wf.ArgumentError, match=r"is written(, but its elements share memory| and overlaps)"):
        register(source)(*views(x))
    assert not x.any()


def test_a_compiled_graph_may_not_read_what_it_writes_by_another_name():
    reread = register(REREAD)
    compiled = torch.compile(lambda x, row: reread(x[0], x[row]), backend="aot_eager", fullgraph=True)
    compiled(x := torch.ones(2, 3), 1)
    assert x.tolist() == [[1] * 3, [3] * 3]
    with pytest.raises(RuntimeError, match="`Q` is written and overlaps `P`"):
        compiled(x, 0)


def test_a_tangent_is_not_taken_for_zero():
    scale, (x, w) = register(SCALE, outputs="Y"), operands("cpu")
    with pytest.raises(wf.ArgumentError, match="no forward-mode derivative"):
        torch.func.jvp(lambda x: scale(x, w, 0.0), (x,), (x,))

    class Scale(torch.autograd.Function):
        forward = jvp = staticmethod(lambda _, x: scale(x, w, 0.0))

    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        assert torch.equal(forward_ad.unpack_dual(Scale.apply(forward_ad.make_dual(x, x + 1))).tangent, (x + 1) * w)


def test_optional_params_are_optional_in_the_schema():
    params = "X f32[N], N i64, W f32[N] optional, K i64, SEEN f32[N] optional, S f32 optional, Y f32[N]"
    code = "BID-X X[]@ W? IF BID-X W[]@ F* THEN S? IF S F+ THEN SEEN? IF DUP BID-X SEEN[]! THEN BID-X Y[]!"
    op = register(kernel(params, code, "grid N"), outputs="Y")
    assert "(Tensor x, Tensor? w, SymInt k, Tensor(a0!)? seen=None, float? s=None)" in str(op._opoverload._schema)
    x, seen = torch.tensor([1.0, 2.0]), torch.zeros(2)
    assert op(x, None, 0).tolist() == [1, 2]
    assert op(x, None, 0, s=0.5).tolist() == [1.5, 2.5]
    assert op(x, x, 0, seen).tolist() == seen.tolist() == [1, 4]
    torch.library.opcheck(op, (x, None, 0))
