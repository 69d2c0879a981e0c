"""A call of every public name, as source text that both Wootz and MLX can run.

`a`, `b` and `c` are arrays, `k` an axis of `a`, `ks` some axes, `n` a number from 1 to 3, `flag` a
bool, `dt` a dtype and `key` a random key. Calls stay clear of the differences that
docs/from-mlx.md lists, and of inputs at which rounding errors grow.
"""


def each(template, names):
    return [template.replace("NAME", name) for name in names.split()]


def with_methods(arguments, names):
    return each(f"mx.NAME(a, {arguments})", names) + each(f"a.NAME({arguments})", names)


# These only move elements, or round as IEEE 754 prescribes, so equal inputs give equal results.
EXACT = [
    *each("mx.NAME(a, b)", "add subtract maximum minimum"),
    *each("mx.NAME(a)", "negative positive real imag conj conjugate contiguous flatten squeeze"),
    *each("mx.NAME(a)", "atleast_1d atleast_2d atleast_3d zeros_like ones_like asarray array"),
    *each("mx.NAME(a)", "transpose permute_dims nan_to_num"),
    *each("mx.NAME(a, n - 2)", "tril triu diag diagonal"),
    *each("mx.NAME(a, k)", "expand_dims flip"),
    "mx.unstack(a, axis=k)",
    *each("mx.NAME([a, a], k)", "concatenate concat stack"),
    *each("mx.NAME((n, 2), dt)", "zeros ones"),
    *each("a.NAME", "T real imag"),
    *each("a.NAME()", "conj squeeze transpose flatten diag diagonal"),
    *each("mx.fft.NAME(a)", "fftshift ifftshift"),
    *with_methods("ks, flag", "min max"),
    *with_methods("k, reverse=flag", "cummin cummax"),
    *with_methods("k, 0", "swapaxes moveaxis"),
    *with_methods("[n], k", "split"),
    *with_methods("(-1, 1)", "reshape"),
    *each("mx.pad(a, (n, 1), 'NAME')", "constant edge reflect symmetric"),
    "mx.minmax(a, ks, flag)",
    "a + n",
    "0.5 - a",
    "a[::-1]",
    "a[..., n - 1 :: 2, None]",
    "a[places(a.shape[0])]",
    "a.at[places(a.shape[0])].add(n)",
    "a.at[places(a.shape[0])].maximum(n)",
    "mx.abs(a.real) + a.real.abs()",
    "mx.roll(a, n, k)",
    "mx.repeat(a, n, k)",
    "mx.tile(a, (n, 1))",
    "mx.diff(a, n, k)",
    "mx.clip(a, -1, b)",
    "mx.unflatten(a, k, (1, -1))",
    "mx.broadcast_to(a, (n, *a.shape))",
    "mx.broadcast_arrays(a, b)",
    "mx.meshgrid(a.flatten()[:4], b.flatten()[:3], sparse=flag)",
    "mx.as_strided(mx.contiguous(a), (a.size // 2,), (2,))",
    "mx.take(a, places(a.shape[k]), k)",
    "mx.take_along_axis(a, mx.zeros_like(a).astype(mx.int32), k)",
    "mx.put_along_axis(a, mx.zeros_like(a).astype(mx.int32), mx.array(n), k)",
    "mx.slice(a, mx.array([0]), (k % a.ndim,), (1,) * a.ndim)",
    "mx.slice_update(a, a[:1] + 1, mx.array([0]), (0,))",
    "mx.full((2, n), flag, dt) + mx.full_like(a, True).max()",
    "mx.arange(n, 9, 2, dt)",
    "mx.eye(n, 3, 1, dt)",
    "mx.identity(n, dt)",
    "mx.tri(n, 3, 0, dt)",
    "mx.random.key(n)",
    "mx.random.split(key, n)",
    "mx.random.uniform(shape=(n, 3), key=key)",
    "mx.random.randint(-5, 9, (n, 3), key=key)",
    "mx.random.bernoulli(0.3, (n, 3), key=key)",
    "mx.random.permutation(a, k, key=key)",
]

# These jump, so they take only arrays that both libraries have the same bits for.
STEPS = [
    *each("mx.NAME(a, b)", "equal not_equal less less_equal greater greater_equal array_equal"),
    *each("mx.NAME(a, b)", "logical_and logical_or logical_xor isclose allclose"),
    *each("mx.NAME(a, b)", "bitwise_and bitwise_or bitwise_xor"),
    *each("mx.NAME(a, n)", "left_shift right_shift"),
    *each("mx.NAME(a.real, n)", "floor_divide divmod"),
    *each("mx.NAME(a)", "floor ceil trunc logical_not bitwise_invert"),
    *each("mx.NAME(a)", "isnan isinf isfinite isposinf isneginf"),
    *each("mx.NAME(a, k)", "sort argsort"),
    *with_methods("ks, flag", "any all"),
    *with_methods("k, flag", "argmin argmax"),
    *with_methods("", "round"),
    *with_methods("mx.uint8", "view"),
    "mx.sign(a.real)",
    "mx.remainder(a.real, n)",
    "mx.astype(abs(a.real), dt) + abs(a.real).astype(dt)",
    "mx.where(a, b, c)",
    "mx.sort(mx.topk(a, 1, k), k)",
    "mx.take(mx.partition(a, 0, k), 0, k)",
    "mx.take(mx.take_along_axis(a, mx.argpartition(a, 0, k), k), 0, k)",
    "mx.count_nonzero(a, axis=ks, keepdims=flag)",
    "mx.searchsorted(mx.sort(a.flatten()), b, 'left' if flag else 'right')",
    "mx.unique(a, 4, return_counts=flag)",
    "mx.random.categorical(a.real.astype(mx.float32), k, key=key)",
]

# These may round differently.
SMOOTH = [
    *each("mx.NAME(a, b)", "multiply logaddexp matmul inner outer kron vecdot"),
    *each("mx.NAME(unit(a))", "tan arcsin arccos arctanh erfinv sinh cosh expm1"),
    *each("mx.NAME(a)", "sigmoid erf degrees radians trace"),
    *each("mx.NAME(a.real)", "tanh arctan arcsinh"),
    *with_methods("", "sin cos square"),
    *with_methods("ks, flag", "sum mean var std"),
    *with_methods("k, reverse=flag", "cumsum"),
    *each("mx.NAME(abs(a) + 1.5)", "log log2 log10 log1p sqrt rsqrt reciprocal arccosh"),
    *each("(abs(a) + 1.5).NAME()", "log log2 log10 log1p sqrt rsqrt reciprocal"),
    *each("mx.NAME(unit(a), k) + unit(a).NAME(k)", "prod cumprod"),
    *each("mx.NAME(a.real * 1.0, k) + (a.real * 1.0).NAME(k)", "logsumexp logcumsumexp"),
    *each("mx.NAME(n + 4)", "bartlett blackman hamming hanning"),
    *each("mx.fft.NAME(a, n + 3, k)", "fft ifft rfft irfft"),
    *each("mx.fft.NAME(a)", "fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"),
    *each("mx.fft.NAME(n + 3, 0.5)", "fftfreq rfftfreq"),
    *each("mx.linalg.NAME(definite(a))", "cholesky det slogdet inv pinv eigvalsh lu lu_factor"),
    *each("mx.linalg.NAME(mx.tril(definite(a)))", "cholesky_inv tri_inv"),
    *each("mx.NAME(grid(a, 1), grid(b, 1)[:, :n], n, 1)", "conv1d conv_transpose1d conv_general"),
    *each("mx.NAME(grid(a, 2), grid(b, 2)[:, :n], n, 1)", "conv2d conv_transpose2d"),
    *each("mx.NAME(grid(a, 3), grid(b, 3)[:, :n], n, 1)", "conv3d conv_transpose3d"),
    *each("mx.random.NAME((n, 3), key=key)", "normal gumbel laplace"),
    "mx.exp(unit(a)) + unit(a).exp()",
    "mx.divide(a, abs(b) + 1.5)",
    "mx.power(abs(a) + 1.5, unit(b))",
    "mx.arctan2(a.real, abs(b.real) + 1.5)",
    "mx.softmax(a.real * 1.0, ks, precise=flag)",
    "mx.median(a.real, ks, flag)",
    "mx.linspace(-1, n, 7)",
    "a @ mx.swapaxes(a, -1, -2)",
    "mx.addmm(c.flatten()[0], a, mx.swapaxes(a, -1, -2), 0.5, 2)",
    "mx.tensordot(a, a, [[k], [k]])",
    "mx.einsum('...i,...j->...ji', a, a)",
    "mx.einsum('ij,kj,kl', definite(a), definite(b), definite(c))",
    "mx.gather_mm(grid(a, 1), grid(b, 1).swapaxes(1, 2), places(2), places(2)[::-1])",
    "mx.block_masked_mm(definite(a), definite(b), 32, mx.array([[flag]]))",
    "mx.segmented_mm(definite(a), definite(b), mx.array([[0, n], [n, 4]], mx.uint32))",
    "mx.convolve(a.real.flatten(), b.real.flatten(), 'same' if flag else 'full')",
    "mx.hadamard_transform(definite(a))",
    "mx.fft.stft(grid(a, 2).flatten(), 8, n)",
    "mx.fft.istft(mx.fft.stft(grid(a, 2).flatten(), 8, n), 8, n)",
    "mx.linalg.norm(a, None, k, flag)",
    "mx.linalg.norm(definite(a), [1, 'fro', 'nuc'][n - 1])",
    "mx.linalg.cross(definite(a)[:, :3], definite(b)[:, :3])",
    "mx.linalg.solve(definite(a), definite(b))",
    "mx.linalg.solve_triangular(mx.tril(definite(a)), definite(b))",
    "abs(mx.linalg.qr(definite(a))[1])",
    "mx.linalg.svd(definite(a))[1]",
    "mx.linalg.eigh(definite(a))[0]",
    "mx.sort(mx.linalg.eigvals(definite(a)).real) + mx.sort(mx.linalg.eig(definite(a))[0].real)",
    "mx.random.truncated_normal(-1, n, (n, 3), key=key)",
]

# These have no array to compare, so each is true if the call did what it says.
FACTS = [
    *each("mx.zeros(1, mx.NAME).dtype == mx.NAME", "bool_ int8 int16 int32 int64 uint8 uint32"),
    *each("mx.zeros(1, mx.NAME).dtype == mx.NAME", "uint64 float16 bfloat16 float64 complex64"),
    *each("mx.NAME(a * 2) is None", "eval async_eval"),
    *each("mx.NAME() >= a.nbytes", "get_active_memory get_peak_memory metal.get_peak_memory"),
    *each("mx.NAME() is None and mx.get_cache_memory() == 0", "clear_cache metal.clear_cache"),
    *each("mx.NAME(mx.NAME(1 << 40)) == 1 << 40", "set_cache_limit set_memory_limit"),
    *each("mx.NAME(mx.cpu).device == mx.cpu", "new_stream new_thread_unsafe_stream"),
    "mx.set_wired_limit(0) == 0",
    "mx.reset_peak_memory() is None and mx.get_peak_memory() <= mx.get_active_memory()",
    "(a.shape, a.ndim, a.size, a.itemsize, a.nbytes) == ((4, 4), 2, 16, 4, 64)",
    "isinstance(a.dtype, mx.Dtype) and mx.uint32.size == 4",
    "a[0, 0].item() == a.tolist()[0][0]",
    "isinstance(mx.floating, mx.DtypeCategory) and mx.issubdtype(a.dtype, mx.floating)",
    "mx.isdtype(a.dtype, 'real floating') and mx.can_cast(mx.int8, mx.int16)",
    "mx.result_type(mx.int8, mx.uint8) == mx.int16",
    "mx.finfo(mx.float16).max == 65504 and mx.iinfo(mx.int8).min == -128",
    "mx.inf > mx.pi > 3.14 and mx.newaxis is None and mx.__version__[0].isdigit()",
    "mx.broadcast_shapes((2, 1), (3,)) == (2, 3)",
    "mx.array_equal(mx.from_dlpack(a), a)",
    "len(mx.einsum_path('ij,jk,kl', a, b, c)[0]) == 2",
    "mx.set_default_device(mx.default_device()) is None and mx.Device(mx.cpu) != mx.gpu",
    "mx.set_default_stream(mx.default_stream(mx.cpu)) is None and mx.synchronize() is None",
    "isinstance(mx.default_stream(mx.cpu), mx.Stream) and hasattr(mx.stream(mx.cpu), '__exit__')",
    "isinstance(mx.new_thread_local_stream(mx.cpu), mx.ThreadLocalStream)",
    "mx.clear_streams() is None",
    "mx.cuda.is_available() == (mx.device_count(mx.gpu) > 0) and not mx.metal.is_available()",
    "mx.device_info()['memory_size'] == mx.metal.device_info()['memory_size']",
    "mx.metal.start_capture(f'{folder}/x') is mx.metal.stop_capture() and any(folder.iterdir())",
    "mx.set_printoptions() is None and isinstance(mx.get_printoptions(), mx.PrintOptions)",
    "hasattr(mx.printoptions(2), '__exit__')",
    "mx.random.seed(n) is None and mx.array_equal(mx.random.state[0], mx.random.key(n))",
    "mx.random.multivariate_normal(a[0], definite(a), (n,)).shape == (n, 4)",
    "mx.save(folder / 'x.npy', a) is None and mx.array_equal(mx.load(folder / 'x.npy'), a)",
    *each("mx.NAME(folder / 'x.npz', a=a) is None and holds(folder / 'x.npz', a)", "savez"),
    "mx.savez_compressed(folder / 'x.npz', a=a) is None and holds(folder / 'x.npz', a)",
    "mx.save_safetensors(p := folder / 'x.safetensors', {'a': a}) is None and holds(p, a)",
    "mx.save_gguf(p := folder / 'x.gguf', {'a': a}, {}) is None and holds(p, a)",
]


def helpers(mx):
    """The other names that the calls use."""

    def unit(a):
        return a.real / (abs(a.real) + 1.5) * 0.8

    def filled(a, *shape):
        size = mx.zeros(shape).size
        return mx.tile(unit(a).astype(mx.float32).flatten(), size)[:size].reshape(shape)

    def definite(a):
        x = filled(a, 4, 4)
        return (x + x.T) / 2 + mx.diag(mx.array([4.0, 6.0, 8.0, 10.0]))

    return {
        "mx": mx,
        "unit": unit,
        "definite": definite,
        "grid": lambda a, rank: filled(a, 2, *[4] * rank, 3),
        "places": lambda extent: mx.array([0, extent - 1, extent // 2, 0]),
        "holds": lambda path, a: mx.array_equal(mx.load(path)["a"], a),
    }
