"""Calls of every public function, as source. Two spaces or a new line separate them.

They are written without `wt.`, and `rng` is a generator that is seeded anew for each call.
"""

import re

import numpy as np


def spread(rng, *shape):
    """Both signs, and no two values near each other, zero, a half or a whole number."""
    count = int(np.prod(shape))
    steps = rng.permutation(count) + rng.uniform(0.2, 0.8, count)
    return ((0.05 + 0.4 * steps / count) * rng.choice([-1, 1], count) * 2).reshape(shape)


def with_nans(values):
    values[0, 1] = values[1, 1] = values[2, 3] = np.nan
    return values


#: How to draw each array that the examples name.
ARRAYS = {
    "x": lambda rng: spread(rng, 3, 4),
    "y": lambda rng: spread(rng, 3, 4),
    "p": lambda rng: abs(spread(rng, 3, 4)),  # within (0, 1)
    "v": lambda rng: spread(rng, 4),
    "w": lambda rng: abs(spread(rng, 4)),
    "u": lambda rng: np.sort(spread(rng, 4)),
    "t": lambda rng: rng.uniform(0.1, 0.3, ()),
    "r": lambda rng: rng.uniform(0.6, 0.9, ()),
    "m": lambda rng: spread(rng, 3, 3) + np.diag([3, 5, 7]),  # far from singular
    "b": lambda rng: spread(rng, 2, 3, 4),
    "g": lambda rng: spread(rng, 1, 2, 4, 4),
    "z": lambda rng: spread(rng, 3, 4) + 1j * spread(rng, 3, 4),
    "h": lambda rng: with_nans(spread(rng, 3, 4)),
    "i": lambda rng: rng.integers(0, 3, 4),
    "j": lambda rng: rng.permutation(4),
}


def calls(text):
    return re.split(r"\s{2,}|\n", text.strip())


def each(template, names):
    return [template.replace("$", name) for name in names.split()]


#: These work under every transform.
TRANSFORMABLE = [
    *each("$(x)", """
        abs absolute acos arccos arcsin arcsinh arctan arctanh asin asinh atan atanh cbrt ceil conj
        conjugate cos cosh deg2rad degrees erf exp exp2 expm1 fabs fix floor log1p negative positive
        rad2deg radians reciprocal rint sign sin sinc sinh square tan tanh trunc around round modf
        frexp real imag angle iscomplex isreal isfinite isinf isnan isneginf isposinf signbit
        logical_not array asarray asanyarray ascontiguousarray copy zeros_like ones_like empty_like
        cumprod cumsum diag diagflat diagonal trace tril triu all any argmax
        argmin max min amax amin mean prod std sum var ptp median average cov corrcoef count_nonzero
        flip fliplr flipud rot90 matrix_transpose ravel transpose sort argsort lexsort atleast_1d
        atleast_2d atleast_3d unstack diff ediff1d gradient trapezoid expand_dims
        tril_indices_from triu_indices_from
    """),
    *each("$(p)", "log log2 log10 sqrt"),
    *each("$(1 + p)", "acosh arccosh"),
    *each("$(z)", """
        abs acos acosh asin asinh atan atanh angle conj cos cosh exp exp2 expm1 imag log log1p log2
        log10 real reciprocal sign sin sinc sinh sqrt square tan tanh round cumprod prod mean std
        var cov corrcoef sort nan_to_num gradient
    """),
    *each("$(x, v)", """
        add subtract multiply divide true_divide floor_divide mod remainder fmod divmod arctan2
        atan2 copysign fmax fmin maximum minimum heaviside hypot logaddexp logaddexp2 nextafter
        equal not_equal greater greater_equal less less_equal logical_and logical_or logical_xor
        isclose isin dot inner kron matvec outer vecdot matmul append broadcast_arrays polyval
    """),
    *each("$(z, v + 1j * w)", "multiply divide pow dot vecdot matvec"),
    *each("$(p, v)", "pow power"),
    *each("$(i, j)", """
        bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift left_shift
        right_shift gcd lcm pow ix_
    """),
    *each("$(i)", "bitwise_invert bitwise_not invert"),
    *each("$(h, 1)", """
        nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmin nanprod nanstd nansum nanvar
        nanmedian
    """),
    *each("$(x, 1, initial=t, where=y > 0)", "sum prod max min"),
    *each("$(h, 1, initial=t, where=y > 0)", "nansum nanprod nanmax nanmin"),
    *each("$(x, 1, where=j > 0)", "mean var std"),
    *each("$.reduce(p, 1)", "add multiply maximum fmax hypot logaddexp subtract divide"),
    *each("$.reduce(p, 1, initial=t)", "add maximum fmin logaddexp subtract"),
    *each("$.accumulate(p, 1)", "add multiply minimum fmin hypot logaddexp subtract divide"),
    *each("$.at(v, i, w); v", "add subtract multiply maximum minimum"),
    *each("$([x, y])", "concat concatenate stack block column_stack dstack hstack vstack array"),
    *each("$(b[:, :2], 2)", "split array_split dsplit hsplit vsplit"),
    *each("pad(x, (2, 5), '$')", "edge maximum mean median minimum reflect symmetric wrap"),
    *each("quantile(x, w, 1, method='$')", "linear hazen weibull lower midpoint nearest"),
    *calls("""
        ldexp(x, i)  heaviside(0 * x, t)  x ** 3  2 ** x  x ** 0  sinc(x - x)  round(x, 1)
        angle(z, deg=True)  clip(x, -t, r)  clip(x, max=v)  where(x > 0, y, v)  fmax(h, v)
        select([x > 0, y > 0], [y, v], t)  nan_to_num(h, nan=t)  nan_to_num(h, False, t); h
        nan_to_num(where(x > 0, inf, y), posinf=t)  add(x, v, out=y); y  multiply.outer(v, w)
        multiply(x, v, out=y, where=x > 0); y  sin(x, where=y > 0)  sum(x * x, 0, out=v); v
        modf(x, y, p); y, p  add(x, v, dtype=complex128)  astype(x, complex128)  astype(9 * x, int)
        nanvar(h, 0, ddof=1)[::2]  nanmean(h * 1.5, 0)  divide(x, y * (i > 0), where=i > 0)
        diff(x, 2, prepend=t, append=y[:, :1])  ediff1d(v, t, [r, 1])  gradient(x, t, r)
        gradient(x, u, axis=1, edge_order=2)  gradient(v, [u[0], u[1], u[2], u[3]])
        logaddexp.reduce(x, 1, where=y > 0)  subtract.reduce(x, 1, initial=t, where=y > 0)
         trapezoid(x, u)  trapezoid(x, dx=t)
        interp(2 * x, u, v)  interp(2 * x, u, v, t, r)  interp(x, u, v, period=0.7)
        interp(x, u, v, period=r)  interp(x, u[:1], v[:1])  unwrap(9 * x)  unwrap(x, period=t)
        convolve(v, w[:3])  convolve(v[:2], w, 'same')  correlate(v, w[:3], 'full')
        correlate(z[0, :2], z[1])  cross(x[:, :3], m)  cross(v[:3], w[1:])  einsum('ij,kj', x, y)
        einsum('ii,ij,j->j', m, x, v)  tensordot(b, x)  vdot(z, x)  vecmat(v, x.T)
        full((2, 3), t)  full_like(x, v)  array([[t, 1], [2.1, r]])  asarray([v, [1, t, 0.1, r]])
        array([t, 1j])  array([i[0], 2.5, t], float64)  sum([t, r])  x * [t, 1, r, 0.1]
        linspace(t, r, 4)  linspace(v, 2, 3, False, True, axis=1)  linspace(t, v, 1)
        logspace(t, v, 3, base=r)  logspace(t, r, 3, False, w, axis=-1)  geomspace(t, w, 3)
        geomspace(-t, -2, 4, False)  geomspace(z[0], r, 3)
        cumulative_prod(v, include_initial=True)  cumulative_sum(x, axis=1, include_initial=True)
        diag(v, 1)  diag_indices_from(m)  fill_diagonal(x, v[:2]); x  fill_diagonal(m, t); m
        vander(v)  vander(v - v, 3)  choose(i, x)  choose(i, [v, t, w])
        copyto(x, v, where=y > 0); x
        put(x, j, v); x  put(x, j, t); x  put_along_axis(x, i[None], v, 0); x
        putmask(x, y > 0, v); x  place(x, y > 0, v); x  take_along_axis(x, i[None], 0)
        take(x, i, 1)  take(x, 9 * i, mode='wrap')  fromfunction(lambda a: a * v, (4,))
        meshgrid(v, w)  ravel_multi_index((i, j), (3, 4))  unravel_index(j, (2, 2))
        histogram(x, 3, (-1, 1), weights=y)  histogram(x, [-1, 0, 0.5], density=True, weights=p)
        histogram2d(x[0], v, 2, [(-1, 1)] * 2, weights=w)  histogram_bin_edges(x, 2, (0, 1))
        histogramdd(x.T, 2, [(-1, 1)] * 3, weights=w)
        pad(x, 1, constant_values=t)  pad(x, 1, constant_values=(t, r))
        pad(x, 1, constant_values=v.reshape(2, 2))  pad(x, 2, 'linear_ramp', end_values=(t, 1))
        pad(v, 9, 'reflect', reflect_type='odd')  quantile(x, 0.3)  quantile(x, [t, r], 0)
        percentile(x, 100 * t)  nanquantile(h, w, 1)  nanpercentile(h, [20, 70], 1)  median(x, 0)
        digitize(x, u)  searchsorted(u, x)  searchsorted(v, x, sorter=argsort(v))
        broadcast_to(v, (2, 4))  moveaxis(b, 0, -1)  permute_dims(b, (1, 0, 2))  rollaxis(b, 2)
        reshape(x, (2, 6), 'F')  squeeze(g)  swapaxes(b, 0, 2)  argpartition(x, 1)  partition(x, 1)
        top_k(x, 2)  delete(x, [0, 2], 1)  insert(x, 1, v, 0)  insert(v, [0, 2], [t, r])
        r_[v, t, 0]  c_[v, w]  apply_along_axis(lambda a: a * a[0], 1, x)  average(x, 1, w, True)
        cov(x, v, aweights=w, fweights=j + 1)  corrcoef(v, w)  repeat(x, 2)  repeat(v, [1, 0, 2, 1])
        resize(v, (3, 3))  roll(x, 1, 0)  sliding_window_view(v, 2)  tile(v, (2, 2))
    """),
    *each("x.$()", """
        all any argmax argmin argsort conj conjugate copy cumprod cumsum diagonal flatten max mean
        min prod ravel round squeeze std sum trace transpose var view __neg__ __pos__ __abs__
        __copy__
    """),
    *each("x.__$__(v)", "eq ne lt le gt ge divmod rdivmod"),
    *each("p.__$__(w), p", """
        add radd iadd sub rsub isub mul rmul imul truediv rtruediv itruediv floordiv rfloordiv
        ifloordiv mod rmod imod pow rpow ipow
    """),
    *each("i.__$__(j), i", """
        and rand iand or ror ior xor rxor ixor lshift rlshift ilshift rshift rrshift irshift
    """),
    *each("m.__$__(x[:, :3]), m", "matmul rmatmul imatmul"),
    *calls("""
        i.__invert__()  x.__deepcopy__({})  x.__getitem__(i)  x.__setitem__((0, j), v); x
        list(x.__iter__())  x.T  b.mT  z.real * z.imag  z.real = x; z  z.imag[1] *= v; z
        x.flat[1::5]  x.flat[j] = v; x  x.flat = v; x  x * x.flat[3]  x.fill(t); x
        x.sort(0); x  x.partition(1); x  x.argpartition(1)  x.astype(complex128)  x.clip(-t, t)
        i.choose(x)  x.dot(v)  x.put(j, v); x  x.repeat(2, 0)  x.reshape(2, 6)  u.searchsorted(v)
        x.swapaxes(0, 1)  x.take(i)  x.to_device('auto') * 2  x.shape = 6, 2; x
        x.view(int64) & 1  fromiter(v, float64, 3)  from_dlpack(x)
        np.sin(x)  np.add.reduce(x)  np.ones(4) * x  np.concatenate([x, y])  np.linalg.norm(x)
    """),
    *each("linalg.$(m)", """
        cond det diagonal inv matrix_norm matrix_rank matrix_transpose norm pinv qr slogdet svdvals
        trace vector_norm
    """),
    *each("linalg.$(m, v[:3])", "cross matmul solve tensorsolve vecdot"),
    *each("linalg.norm(x, $)", "1 -1 2 inf 'nuc'"),
    *each("linalg.norm(v, $)", "0 1 3 inf -inf"),
    *calls("""
        linalg.cholesky(m @ m.T)  linalg.eigvalsh(m + m.T)  linalg.eigh(m + m.T)[1] ** 2
        linalg.eigvals(m)  abs(linalg.eig(m)[1])  [a * a for a in linalg.svd(x, False)]
        linalg.pinv(x)  linalg.matrix_power(m, -3)  linalg.multi_dot([m, x, v])  linalg.outer(v, w)
        linalg.tensordot(x, y)  linalg.tensorinv(m, 1)  linalg.lstsq(x.T, v)
    """),
    *each("fft.$(z)", "fft fft2 fftn ifft ifft2 ifftn hfft irfft irfft2 irfftn fftshift ifftshift"),
    *each("fft.$(x)", "rfft rfft2 rfftn ihfft"),
    *calls("fft.fft(x, 6, 0, 'ortho')  fft.irfft(z, 5)  fft.fftfreq(4, t)  fft.rfftfreq(4, t)"),
    *each("nn.$(x)", "gelu log_softmax relu sigmoid silu softmax"),
    *each("nn.$(x, y)", "mse_loss l1_loss swiglu"),
    "nn.rope(x[None, None], 3, frequencies=w[:2])",
    "nn.rope(x[None, None], 3, width=2, scale=2.0)",
    *calls("nn.linear(b, y, v[:3])  nn.linear(v, y)  nn.embedding(i, x)"),
    "nn.alibi_bias(w * nn.alibi_slopes(4), 2, 3)",
    "nn.attention(g, x[None, None], y[None, None], causal=True, bias=v[:3], sinks=w[:2])",
    "nn.attention(b[:, None], b[:, None], b[:, None], softcap=2, alibi=t, kv_lengths=i[:2])",
    *each("nn.$(x.T, i, w[:3])", "cross_entropy nll_loss"),
    *each("nn.$(b, 2)", "avg_pool1d max_pool1d"),
    *each("nn.$(g, 3, 1, 1)", "avg_pool2d max_pool2d"),
    *calls("""
        nn.gelu(x, 'tanh')  nn.huber_loss(x, y, delta=0.5)  nn.cross_entropy(x, p, w)
        nn.binary_cross_entropy(p, abs(x), w)  nn.kl_div(x, p)  nn.one_hot(i, 3)
        nn.binary_cross_entropy_with_logits(x, p, w, pos_weight=v)  nn.layer_norm(x, w, v)
        nn.rms_norm(x, w)  random.seed(1); nn.dropout(x, 0.5)  nn.conv1d(b, m[None, :, :2], v[:1])
        nn.conv2d(g, b[None, :, :, :2], v[:1], padding=1)
    """),
    *each("rng.$(x, w)", "normal lognormal laplace logistic gumbel"),
    *each("rng.$(1 + w)", "exponential rayleigh weibull pareto power poisson permutation"),
    *calls("""
        rng.uniform(t, 1 + w)  rng.triangular(t - 1, w, 1 + r)  rng.gamma(2.0, w)
        rng.binomial(j, w)  rng.geometric(w)  rng.negative_binomial(3, w)  rng.integers(i, 9)
        rng.multinomial(9, w / w.sum())  rng.choice(v, 6)  rng.choice(x, 2, False, axis=1)
        rng.choice(v, 3, p=w / w.sum())  rng.shuffle(x); x  rng.permuted(x, axis=1)
        rng.normal([t, 1], w[:2])  rng.multivariate_normal(v, np.eye(4), 2)
        rng.multivariate_normal(v[:3], m @ m.T, 2, method='cholesky')
        rng.random(out=x); x
    """),
]  # fmt: skip

#: These have derivatives, but read values to find a shape or to answer: `jit` and `vmap` refuse.
NEED_VALUES = [
    *each("$(v)", "unique unique_all unique_counts unique_inverse unique_values"),
    *each("$(x * (y > 0))", "argwhere flatnonzero nonzero where"),
    *each("$(concat([v, w]), concat([v[:2], u]))", "intersect1d setdiff1d setxor1d union1d"),
    *each("x * $(x, y)", "allclose array_equal array_equiv"),
    *calls("""
        x[y > 0]  compress(v > 0, x, 1)  extract(y > 0, x)  x.compress(v > 0, 1)  x.nonzero()
        unique(x, axis=1)  bincount(i, w)  repeat(v, j)  delete(x, j[:2], 1)  x * x.__contains__(t)
        insert(v, j[:2], t)  split(v, sort(j[:2]))  roll(v, j[0])  arange(t, 2, r, float64)
        histogram(x, 3)  histogram(x, 'auto')[0]  histogram(x, u, weights=y)
        histogram(x, 2, (t, r))
        histogram(x, 3, density=True)  histogramdd(x.T, 2)  histogram_bin_edges(x, 3)
        histogram(x, u, density=True, weights=p)
    """),
]  # fmt: skip

#: These have no derivative with respect to the arrays, and say so.
REFUSED = [
    *each("rng.$(1 + w)", "standard_gamma gamma chisquare standard_t dirichlet"),
    *each("rng.$(1 + w, 2)", "beta f"),
    *each("x.$()", "numpy to_numpy tolist tobytes __array__ __dlpack__ __reduce__"),
    *calls("""
        kaiser(4, t)  var(x, ddof=t)  divide.at(v, i, w); v  z.view(float64)  np.float32(t)
        rng.multivariate_normal(v[:3], m @ m.T)
        np.asarray(x)  np.i0(x)  np.zeros(4).__iadd__(v)  np.sin(v, out=np.zeros(4))  np.float32(v)
        np.array([t, r])  sin.at(v, i); v  x.view(float32)
        nn.quantize(x, 'float16').unpack()
    """),
]  # fmt: skip

#: What takes no float array, or returns none, apart from classes.
NO_DERIVATIVE = {
    "creation from sizes or bytes": """
        empty ones zeros eye identity tri indices diag_indices tril_indices triu_indices frombuffer
        bartlett blackman hamming hanning
    """,
    "draws without parameters": """
        random.bytes random.rand random.randint random.randn random.random_sample random.ranf
        random.sample random.standard_cauchy random.standard_exponential random.standard_normal
    """,
    "a generator's state": """
        random.default_rng random.get_state random.set_state random.spawn
    """,
    "shapes, dtypes and layout": """
        broadcast_shapes can_cast iinfo isdtype issubdtype promote_types result_type iscomplexobj
        isrealobj isscalar iterable may_share_memory shares_memory ndim shape size .ndim .size
        .dtype .itemsize .nbytes .device .flags .strides .setflags .__len__ .__dlpack_device__
        .__cuda_array_interface__
    """,
    "settings and control": """
        errstate geterr seterr get_printoptions printoptions set_printoptions info memory profile
        eval synchronize
    """,
    "files and text": """
        load save savez savez_compressed .numpy_async .__format__ .__repr__ .__str__ show progress
    """,
    "Python's numbers, for a function to branch on": """
        .item .__bool__ .__int__ .__float__ .__complex__ .__index__ .__round__ .__hash__
    """,
    "protocols": """
        .__array_function__ .__array_ufunc__ .__array_namespace__ .__init__ .__dir__
    """,
    "transforms": """
        checkpoint grad hessian jacfwd jacrev jit jvp stop_gradient value_and_grad vjp vmap
    """,
}
