"""The scalar operations of `clarray.special`. Their code is in `scalar/real_special.cl`."""

from clarray._kernels.codegen.scalar_ops import XY, ScalarOp, X

ERF = ScalarOp("erf", X, real="real_erf(x)")
ERFC = ScalarOp("erfc", X, real="real_erfc(x)")
ERFINV = ScalarOp("erfinv", X, real="inverse_erf(x + 0.0, (1.0 - x) * (1.0 + x))")
NDTR = ScalarOp("ndtr", X, real="real_ndtr(x)")
LOG_NDTR = ScalarOp("log_ndtr", X, real="real_log_ndtr(x)")
NDTRI = ScalarOp("ndtri", X, real="real_ndtri(x)")
EXPIT = ScalarOp("expit", X, real="real_expit(x)")
LOG_EXPIT = ScalarOp(
    "log_expit", X, real="(x < 0.0 ? x : (T)-0.0) - quick_log1p(real_exp(-fabs(x)))"
)
LOGIT = ScalarOp("logit", X, real="real_logit(x)")
GAMMA = ScalarOp("gamma", X, real="real_gamma(x)")
GAMMALN = ScalarOp("gammaln", X, real="real_gammaln(x)")
ENTR = ScalarOp("entr", X, real="x == 0.0 ? (T)0.0 : x < 0.0 ? (T)-INFINITY : -x * real_log(x)")
REL_ENTR = ScalarOp("rel_entr", XY, real="real_rel_entr(x, y)")
XLOGY = ScalarOp(
    "xlogy",
    XY,
    real="(x == 0.0) & (y == y) ? (T)0.0 : x * real_log(y)",
    complex="all((x == 0.0) & (y == y)) ? (T)0.0 : complex_multiply(x, complex_log(y))",
)
XLOG1PY = ScalarOp(
    "xlog1py",
    XY,
    real="(x == 0.0) & (y == y) ? (T)0.0 : x * quick_log1p(y)",
    complex="all((x == 0.0) & (y == y)) ? (T)0.0 : complex_multiply(x, complex_log1p(y))",
)
