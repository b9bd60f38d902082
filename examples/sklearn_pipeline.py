"""Fit a scikit-learn pipeline to handwritten digits, with its arrays on an OpenCL device.

python examples/sklearn_pipeline.py
"""

import os

# SciPy reads this once, when it is imported.
os.environ["SCIPY_ARRAY_API"] = "1"

import numpy as np
import sklearn
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import clarray as xp


def classify(
    train: xp.CLArray | np.ndarray, labels: xp.CLArray | np.ndarray, test: xp.CLArray | np.ndarray
) -> xp.CLArray | np.ndarray:
    """Learn from `train` and `labels`, and return the digits in `test`, in the same library."""
    pipeline = make_pipeline(
        MinMaxScaler(), PCA(30, svd_solver="covariance_eigh"), LinearDiscriminantAnalysis()
    )
    with sklearn.config_context(array_api_dispatch=True):
        return pipeline.fit(train, labels).predict(test)


def main() -> None:
    """Print the accuracy on the device, and how often NumPy's answer is the same."""
    train, test, labels, truth = train_test_split(*load_digits(return_X_y=True), random_state=0)
    found = classify(xp.asarray(train, float), xp.asarray(labels), xp.asarray(test, float))
    same = xp.count_nonzero(found == classify(train, labels, test))
    print(f"a {type(found).__name__} of {found.size} predictions on {found.device.name}")
    print(f"{xp.mean(found == truth):.1%} are right, and {same} are the same as with NumPy")


if __name__ == "__main__":
    main()
