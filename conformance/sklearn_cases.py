"""scikit-learn's own check of its array-API estimators. test_array_api_mode.py runs this file."""

import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import LabelEncoder
from sklearn.utils import all_estimators, get_tags
from sklearn.utils._test_common.instance_generator import (
    _construct_instances,
    _yield_instances_for_check,
)
from sklearn.utils._testing import SkipTest
from sklearn.utils.estimator_checks import check_array_api_input

import clarray as xp
from tests.device_needs import require_float64, widest
from tests.support import assert_equal

# The check's data has a singular covariance, whose inverse is rounding noise in any library.
WELL_POSED = {"PCA": {"n_components": 3}, "GaussianMixture": {"reg_covar": 0.1}}


def declared_estimators():
    """Yield those of scikit-learn's own test instances whose tags declare support."""
    for _, cls in all_estimators():
        try:
            instances = list(_construct_instances(cls))
        except SkipTest:
            continue
        for instance in instances:
            for each in _yield_instances_for_check(check_array_api_input, instance):
                tags = get_tags(each)
                if tags.array_api_support and tags.input_tags.two_d_array:
                    yield each.set_params(**WELL_POSED.get(cls.__name__, {}))


ESTIMATORS = list(declared_estimators())


def test_the_estimators_are_found():
    names = {type(estimator).__name__ for estimator in ESTIMATORS}
    assert names >= {"PCA", "Ridge", "StandardScaler", "LinearDiscriminantAnalysis"}


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_estimator(estimator):
    name = type(estimator).__name__
    check_array_api_input(name, estimator, "clarray", dtype_name=widest(float), check_values=True)


def test_calibration():
    """Only this method has support. Its minimiser is too rough for the check of values."""
    # Its results are float64 whatever it is given.
    require_float64()
    estimator = CalibratedClassifierCV(LinearDiscriminantAnalysis(), method="temperature", cv=3)
    check_array_api_input("CalibratedClassifierCV", estimator, "clarray", dtype_name=widest(float))


def test_label_encoder():
    """The check cannot run it, as it takes no matrix."""
    with config_context(array_api_dispatch=True):
        encoder = LabelEncoder()
        codes = encoder.fit_transform(xp.asarray([7, 3, 7, 5]))
        assert_equal(codes, [2, 0, 2, 1])
        assert_equal(encoder.inverse_transform(codes), [7, 3, 7, 5])
