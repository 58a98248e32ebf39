"""The fused kernels against the same mathematics in plain float64 torch."""

import pytest

torch = pytest.importorskip("torch")

from torch.nn import functional  # noqa: E402

from voxproof.engines.torch import kernels  # noqa: E402

RULE = {"rate": 0.7, "momentum": 0.95, "delta": 1e-8, "decay": 5e-3}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def plain_conv_relu(x, weight, bias):
    return (functional.conv2d if x.ndim == 4 else functional.conv3d)(x, weight, bias).relu()


def plain_conv_relu_pool(x, weight, bias):
    pool = functional.max_pool2d if x.ndim == 4 else functional.max_pool3d
    return pool(plain_conv_relu(x, weight, bias), 2, ceil_mode=True)


def plain_adadelta(weight, grad, history, update_history, rate, momentum, delta, decay):
    grad = grad + decay * weight
    history = momentum * history + (1 - momentum) * grad**2
    update = grad * ((update_history + delta) / (history + delta)).sqrt()
    return weight - rate * update, history, momentum * update_history + (1 - momentum) * update**2


def sparse(*shape, share=0.2):
    return torch.randn(shape) * (torch.rand(shape) < share)


def layer(*shape):
    weight = torch.randn(shape)
    return (weight / weight[0].numel() ** 0.5).requires_grad_(), (0.1 * torch.randn(shape[0])).requires_grad_()


def hollow_boxes(count, size):
    """Grids with flat faces and wide empty space, so that many patches are exactly alike."""
    grids = torch.zeros(count, size, size, size)
    for grid in grids:
        low = torch.randint(0, 3, (3,))
        high = low + torch.randint(4, size - 3, (3,))
        grid[tuple(map(slice, low, high, strict=False))] = 1
        grid[tuple(map(slice, low + 1, high - 1, strict=False))] = 0
    return grids


def doubles(tensors):
    return [tensor.detach().double().requires_grad_(tensor.requires_grad) for tensor in tensors]


def result_and_gradients(function, inputs):
    out = function(*inputs)
    grad = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return out.detach(), *torch.autograd.grad(out, [x for x in inputs if x.requires_grad], grad)


def assert_close(found, expected, tolerance=2e-5):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() <= tolerance * theirs.norm() + 1e-12


def assert_same_function(fast, plain, *inputs):
    assert_close(result_and_gradients(fast, inputs), result_and_gradients(plain, doubles(inputs)))


@pytest.mark.parametrize(
    ("x_shape", "weight_shape"),
    [
        ((3, 32, 20, 17), (48, 32, 3, 3)),
        ((1, 5, 9, 3), (41, 5, 2, 3)),
        ((11, 1, 7, 9, 8), (48, 1, 3, 3, 3)),
        ((2, 3, 4, 6, 5), (13, 3, 4, 1, 3)),
    ],
)
@pytest.mark.parametrize("share", [0, 0.1, 1])
def test_conv_relu(x_shape, weight_shape, share):
    assert kernels.conv_relu_fits(x_shape, weight_shape)
    assert_same_function(kernels.conv_relu, plain_conv_relu, sparse(*x_shape, share=share), *layer(*weight_shape))


def test_conv_relu_passes_a_gradient_to_an_input_that_wants_one():
    assert_same_function(kernels.conv_relu, plain_conv_relu, sparse(2, 3, 6, 6).requires_grad_(), *layer(4, 3, 3, 3))


@pytest.mark.parametrize(
    ("x_shape", "weight_shape"),
    [
        ((2, 48, 34, 32), (128, 48, 5, 5)),
        ((1, 48, 5, 5), (70, 48, 5, 5)),
        ((11, 13, 11, 14), (9, 13, 5, 5)),
        ((3, 16, 12, 9), (64, 16, 3, 5)),
        ((2, 16, 9, 10), (8, 16, 4, 3)),
        ((2, 48, 10, 10, 12), (20, 48, 5, 5, 5)),
        ((3, 12, 7, 9, 11), (6, 12, 3, 5, 5)),
        ((1, 16, 30, 6, 7), (4, 16, 5, 5, 5)),
        ((2, 16, 2, 7, 7), (4, 16, 2, 5, 5)),
    ],
)
def test_conv_relu_pool(x_shape, weight_shape):
    assert kernels.conv_relu_pool_fits(x_shape, weight_shape)
    inputs = torch.randn(x_shape, requires_grad=True), *layer(*weight_shape)
    assert_same_function(kernels.conv_relu_pool, plain_conv_relu_pool, *inputs)
    assert_same_function(kernels.conv_relu_pool, plain_conv_relu_pool, inputs[0].detach(), *inputs[1:])
    with torch.no_grad():
        assert_close([kernels.conv_relu_pool(*inputs)], [plain_conv_relu_pool(*doubles(inputs))])


@pytest.mark.parametrize("axes", [2, 3])
def test_ties_go_to_the_first_position(axes):
    # Sums of small whole numbers are exact in any order, and often tie between different patches.
    x = torch.randint(0, 2, (2, 16, *[10] * axes)).float().requires_grad_()
    weight = torch.randint(-1, 2, (8, 16, *[5] * axes)).float().requires_grad_()
    assert_same_function(kernels.conv_relu_pool, plain_conv_relu_pool, x, weight, torch.zeros(8, requires_grad=True))


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("bias_scale", [0, 1])
def test_empty_space_and_flat_faces_give_the_direct_convolutions_gradients(axes, bias_scale):
    x = hollow_boxes(4, 24) if axes == 2 else hollow_boxes(1, 16)[:, None]
    first, second = layer(48, x.shape[1], *[3] * axes), layer(32, 48, *[5] * axes)
    for _, bias in (first, second):
        bias.data *= bias_scale
    second[0].data[:4] = 0  # Dead filters, as weight decay leaves them.
    assert_same_function(
        lambda x, *blobs: kernels.conv_relu_pool(kernels.conv_relu(x, *blobs[:2]), *blobs[2:]),
        lambda x, *blobs: plain_conv_relu_pool(plain_conv_relu(x, *blobs[:2]), *blobs[2:]),
        x,
        *first,
        *second,
    )


@pytest.mark.parametrize(
    ("x_shape", "weight_shape"),
    [((2, 16, 4, 9), (8, 16, 5, 5)), ((2, 16, 9, 9), (8, 8, 5, 5)), ((2, 16, 9), (8, 16, 5))],
)
def test_shapes_that_do_not_convolve_are_refused(x_shape, weight_shape):
    assert not kernels.conv_relu_fits(x_shape, weight_shape)
    assert not kernels.conv_relu_pool_fits(x_shape, weight_shape)
    for function in (kernels.conv_relu, kernels.conv_relu_pool):
        with pytest.raises(ValueError, match="does not fit"):
            function(torch.zeros(x_shape), *layer(*weight_shape))


@pytest.mark.parametrize("function", [kernels.conv_relu, kernels.conv_relu_pool])
def test_a_bias_of_the_wrong_length_is_refused(function):
    with pytest.raises(ValueError, match="does not fit"):
        function(torch.zeros(1, 16, 8, 8), torch.zeros(32, 16, 3, 3), torch.zeros(16))


@pytest.mark.parametrize("shape", [(1,), (10, 64), (7, 3, 5, 5)])
def test_adadelta_update(shape):
    state = [torch.randn(shape), torch.zeros(shape), torch.zeros(shape)]
    expected = doubles(state)
    for _ in range(3):
        grad = torch.randn(shape) * 1e-3
        kernels.adadelta_update(state[0], grad, state[1:], **RULE)
        expected = plain_adadelta(expected[0], grad, *expected[1:], **RULE)
        assert_close(state, expected, 1e-6)


@pytest.mark.parametrize(("samples", "outputs", "length"), [(1, 1, 1), (32, 20, 4501), (5, 10, 128)])
@pytest.mark.parametrize("bottom_grad", [False, True])
def test_adadelta_outer_update(samples, outputs, length, bottom_grad):
    state = [0.01 * torch.randn(outputs, length), torch.rand(outputs, length), torch.rand(outputs, length)]
    top_grad, bottom = sparse(samples, outputs, share=0.5), torch.randn(length, samples).T
    before = doubles(state)
    found = kernels.adadelta_outer_update(state[0], top_grad, bottom, state[1:], bottom_grad=bottom_grad, **RULE)
    assert_close(state, plain_adadelta(before[0], top_grad.double().T @ bottom.double(), *before[1:], **RULE), 1e-6)
    if bottom_grad:
        assert_close([found], [top_grad.double() @ before[0]], 1e-6)
    else:
        assert found is None


def test_decay_ends_in_zeros_without_passing_through_denormals():
    state = [torch.full((70,), 1e-6), torch.zeros(70), torch.zeros(70)]
    for _ in range(200):
        kernels.adadelta_update(state[0], torch.zeros(70), state[1:], rate=1, momentum=0.5, delta=1e-8, decay=0.6)
        values = torch.cat(state).abs()
        assert not ((values > 0) & (values < torch.finfo().tiny)).any()
    assert not torch.cat(state[1:]).any()
    assert state[0].abs().max() < 1e-14


def test_an_update_refuses_state_that_it_could_not_change_in_place():
    with pytest.raises(ValueError, match="contiguous"):
        kernels.adadelta_update(torch.ones(3, 2).T, torch.ones(2, 3), torch.ones(2, 2, 3), **RULE)


def test_bits_do_not_depend_on_the_number_of_threads():
    inputs = hollow_boxes(11, 16), *layer(48, 16, 3, 3), *layer(64, 48, 5, 5)
    top_grad, bottom, start = sparse(8, 256), sparse(8, 4200), torch.rand(3, 256, 4200)

    def net(x, *blobs):
        return kernels.conv_relu_pool(kernels.conv_relu(x, *blobs[:2]), *blobs[2:])

    def run(threads):
        torch.set_num_threads(threads)
        state = start.clone()
        grad = kernels.adadelta_outer_update(state[0], top_grad, bottom, state[1:], bottom_grad=True, **RULE)
        results = *result_and_gradients(net, inputs), state, grad
        assert torch.get_num_threads() == threads
        return results

    usual = torch.get_num_threads()
    try:
        assert all(map(torch.equal, run(1), run(2), strict=False))
    finally:
        torch.set_num_threads(usual)


@pytest.mark.parametrize("shape", [(3, 8, 96), (1, 5, 37)])
def test_pointwise_bn_max(shape):
    x = (torch.randn(shape) + 3).requires_grad_()
    (weight, bias), (gamma, beta) = layer(24, shape[1]), torch.randn(2, 24).unbind()
    inputs = x, weight, gamma.requires_grad_(), beta.requires_grad_()

    def convolve(x, weight):
        return functional.conv1d(x, weight[..., None], bias.to(x))

    def plain(x, weight, gamma, beta):
        normalised = functional.batch_norm(convolve(x, weight), None, None, gamma, beta, training=True, eps=1e-3)
        return normalised.relu().amax(2)

    def fast(x, weight, gamma, beta):
        return kernels.pointwise_bn_max(x, weight, bias, gamma, beta, 1e-3)[0]

    assert_same_function(fast, plain, *inputs)
    out, mean, variance = kernels.pointwise_bn_max(x, weight, bias, gamma, beta, 1e-3)
    assert_close([variance, mean], torch.var_mean(convolve(*doubles([x, weight])), (0, 2), correction=0))
    assert not torch.autograd.grad(out.sum(), bias)[0].any()


def test_pointwise_max():
    x, (weight, bias) = torch.randn(5, 8, 700), layer(300, 8)
    assert_close(
        [kernels.pointwise_max(x, weight, bias)], [functional.conv1d(x, weight[..., None], bias).relu().amax(2)]
    )
