"""NumPy's products, einsum, and its additions to linalg and fft, against NumPy."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy, assert_same

COVERS = """
    cross dot einsum einsum_path inner kron matvec outer vdot vecmat fft.fft2 fft.ifft2 fft.irfft2
    fft.rfft2 linalg.LinAlgError linalg.cond linalg.lstsq linalg.multi_dot linalg.norm
    linalg.tensorinv linalg.tensorsolve
""".split()  # noqa: SIM905

V, M, T = (np.random.default_rng(0).normal(size=shape) for shape in (4, (4, 4), (2, 4, 3)))
CLOSE = {"rtol": 1e-12, "atol": 1e-12}

CASES = {
    "dot": lambda np, v, m, t: [
        [np.dot(a, b) for a in (2, v, m, t.mT) for b in (v[0], v, m, t)],
        [np.inner(a, b) for a in (2, v, m) for b in (v, t.mT)],
        np.dot(m[:, :0], m[:0]),
        np.dot([1, 2], [3, 4]),
        np.dot(m, v, out=np.empty_like(v)),
    ],
    "vectors": lambda np, v, m, t: [
        np.vdot(m * 1j, m.T),
        np.outer(t, [1, 2]),
        np.matvec(t.mT, m[:2]),
        np.vecmat(v, t),
        [np.kron(a, b) for a in (2, v, t) for b in (v, m.T)],
        np.cross(t, [1, 2, 3]),
        np.cross(t[0].T, t, axisa=0, axisc=1),
        np.cross(m[:3], m[1:], axis=0),
    ],
    "norm": lambda np, v, m, t: [
        [np.linalg.norm(x) for x in (v, m, t, v[:0], -2, [3, 4])],
        [np.linalg.norm(x, order) for x in (v, m) for order in (1, 2, -np.inf)],
        np.linalg.norm(t, axis=1, keepdims=True),
        [np.linalg.norm(t, order, (2, 0), True) for order in (None, "fro", "nuc", 1)],
    ],
    "solving": lambda np, v, m, t: [
        [np.linalg.lstsq(a, b, rcond=None) for a in (m, t[0]) for b in (v, t[1])],
        np.linalg.lstsq([[1, 1], [2, 2]], [1, 2], 0.1),
        [np.linalg.cond(m, p) for p in (None, 1, "fro")],
        np.linalg.tensorinv(m.reshape(4, 2, 2), 1),
        np.linalg.tensorsolve(m.reshape(2, 4, 2), v, axes=(0, 2)),
        np.linalg.multi_dot([v, m, t[0], t[1].T, v]),
        np.linalg.multi_dot([m, m, v]),
        np.linalg.multi_dot([m, t[0]]),
    ],
    "keywords": lambda np, v, m, t: [
        np.linalg.eigh(m, UPLO="U"),
        np.linalg.eigvalsh(m, "U"),
        np.linalg.svd(t, compute_uv=False),
        np.linalg.svd(m + m.T, hermitian=True),
        [np.linalg.qr(t, mode) for mode in ("r", "raw")],
        np.linalg.pinv(m, 0.5),
        np.linalg.pinv(m + m.T, hermitian=True),
        np.linalg.matrix_rank(m, tol=1.0),
        np.linalg.matrix_rank(m + m.T, hermitian=True),
        int(np.linalg.matrix_rank(v)),
    ],
    "fft": lambda np, v, m, t: [
        [f(m) for f in (np.fft.fft2, np.fft.ifft2, np.fft.rfft2, np.fft.irfft2)],
        np.fft.fft2(t, (4, 2), (0, 1), "ortho"),
        np.fft.fft(v, out=np.empty(4, complex)),
    ],
    "einsum": lambda np, v, m, t: [
        np.einsum(m, [0, 27], t, [..., 27, 2]),
        np.einsum(m, [0, 1], v, [1], [1, 0]),
        np.einsum("ij,j", m, v, out=np.empty(4)),
        np.einsum("ij->j", m > 0),
        np.einsum("i,i", v, [1, 2, 3, 4]),
        np.einsum("i,i", v > 0, [1, 2, 3, 4], dtype=float),
        np.einsum("ij,jk,k", m, m, v, optimize=np.einsum_path("ij,jk,k", m, m, v)[0]),
        np.einsum("ij,jk,k", m, m, v, optimize=["einsum_path", (0, 1, 2)]),
        np.einsum("ij,jk,k", m, m, v, optimize="optimal"),
        np.einsum("ij,jk", m, m, order="F").strides,
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_like_numpy(name):
    assert_like_numpy(CASES[name], V, M, T, **CLOSE)


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("baA", [(2, 3, 4)]),
        ("i...->...", [(2, 3, 4)]),
        (",", [(), ()]),
        ("i, j -> j i", [(2,), (3,)]),
        ("ij,ji->", [(2, 3), (3, 2)]),
        ("ij,kl->ik", [(2, 3), (4, 5)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("ij,jk", [(2, 0), (0, 4)]),
        ("ij,jk", [(2, 1), (0, 4)]),
        ("ij,ij->ij", [(1, 1), (1, 4)]),
        ("...ij,...jk", [(2, 1, 7, 3), (4, 3, 6)]),
        ("a...b,b...->...a", [(2, 5, 3), (3, 4, 1)]),
        ("bhqd,bkhd->bqhk", [(2, 3, 7, 4), (2, 6, 3, 4)]),
        ("iij,jkk->ik", [(2, 2, 3), (3, 4, 4)]),
        ("i,i,i->", [(3,), (3,), (3,)]),
        ("pi,qj,ijkl,rk,sl->pqrs", [(2, 3), (2, 3), (3, 3, 3, 3), (2, 3), (2, 3)]),
    ],
)
def test_einsum(subscripts, shapes):
    rng = np.random.default_rng(0)
    operands = [np.asarray(rng.integers(-9, 9, shape), float) for shape in shapes]
    assert_like_numpy(lambda np, *arrays: np.einsum(subscripts, *arrays), *operands)


def test_einsum_of_one_operand_is_a_view():
    def code(np, m):
        np.einsum("ii->i", m)[...] = 7

    assert_like_numpy(code, M)


def test_a_chain_makes_no_large_intermediate():
    column = xp.ones((10**6, 1))[:, [0, 0]]
    expected = np.full((10**6, 2), 2e6)
    assert_same(xp.einsum("ij,kj,kl", column, column, column), expected)
    assert_same(xp.linalg.multi_dot([column, column.T, column]), expected)


def test_plane_vectors_have_a_zero_third_component():
    assert xp.cross([1.0, 2], [3, 4]).tolist() == -2
    assert xp.cross([1.0, 2], [3, 4, 5]).tolist() == [10, -5, -2]


@pytest.mark.parametrize(
    ("error", "code"),
    [
        *(
            (ValueError, lambda np, t, text=text: np.einsum(text, t))
            for text in ("ij", "ijkl", "iij", "i,j", "ij1", "i..j", "ijk->ii", "ijk->l", "i...->i")
        ),
        (ValueError, lambda np, t: np.einsum("ijk,ikj", t, t)),
        (ValueError, lambda np, t: np.einsum(t, [0, 1, 52])),
        (TypeError, lambda np, t: np.einsum("ijk,ijk", t, t, dtype=int)),
        (ValueError, lambda np, t: np.dot(t, t)),
        (ValueError, lambda np, t: np.vdot(t, t[0])),
        (ValueError, lambda np, t: np.cross(t, t, axis=1)),
        (ValueError, lambda np, t: np.matvec(t[0, 0], t[0, 0])),
        (ValueError, lambda np, t: np.linalg.norm(t, 2)),
        (ValueError, lambda np, t: np.linalg.norm(t[0, 0], "fro")),
        (ValueError, lambda np, t: np.linalg.pinv(t, 0.1, rtol=0.1)),
        (xp.linalg.LinAlgError, lambda np, t: np.linalg.lstsq(t[0], t[0, 0])),
        (xp.linalg.LinAlgError, lambda np, t: np.linalg.tensorinv(t)),
        (xp.linalg.LinAlgError, lambda np, t: np.linalg.multi_dot([t[0], t, t[0]])),
    ],
)
def test_errors_are_numpys(error, code):
    for namespace in (np, xp):
        with pytest.raises(error):
            code(namespace, namespace.asarray(T))


def test_quantized_operands_count_by_value():
    q = xp.asarray([1.5, -2], dtype=xp.qasymm8(0.5, 10))
    assert [float(x) for x in (xp.dot(q, q), xp.vdot(q, q), xp.einsum("i,i", q, q))] == [6.25] * 3
