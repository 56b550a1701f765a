import numpy as np
import pytest
from scipy import sparse
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from generator.models.inputs import EncodedMatrix, Input
from generator.models.train.preprocessing import Preprocessor


def rows(size, categories, seed):
    """Numbers (whole, gappy, constant, empty), and two categories, of which the first has gaps."""
    random = np.random.default_rng(seed)
    numbers = [random.poisson(1, size), random.normal(size=size), np.full(size, 0.1), np.full(size, np.nan)]
    matrix = np.column_stack([*numbers, random.zipf(1.3, size) % categories, random.integers(2, size=size)])
    matrix[:, [1, 4]] = np.where(random.random((size, 2)) < 0.2, np.nan, matrix[:, [1, 4]])
    return matrix


def by_scikit_learn(kind, training, later):
    imputer = SimpleImputer(strategy="median", keep_empty_features=True).fit(training[:, :4])
    taught, numbers = imputer.transform(training[:, :4]), imputer.transform(later[:, :4])
    gaps = MissingIndicator(error_on_new=False).fit(training[:, :4]).transform(later[:, :4])
    encoder = OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=32 if kind == "forest" else None)
    categories = encoder.fit(training[:, 4:]).transform(later[:, 4:]).toarray()
    if kind == "naive_bayes":
        edges = np.quantile(taught, [0.2, 0.4, 0.6, 0.8], axis=0)[:, None]
        fifths = OneHotEncoder(handle_unknown="ignore").fit((taught > edges).sum(axis=0))
        return np.hstack([gaps, fifths.transform((numbers > edges).sum(axis=0)).toarray(), categories])
    return np.hstack(
        [StandardScaler().fit(taught).transform(numbers) if kind == "logistic" else numbers, gaps, categories]
    )


@pytest.mark.parametrize("categories", [3, 30, 31, 400])
@pytest.mark.parametrize("kind", ["logistic", "forest", "naive_bayes"])
def test_inputs_are_prepared_as_scikit_learns_own_transformers_would(kind, categories):
    inputs = [*map(Input, "abcd"), Input("e", tuple(map(str, range(categories)))), Input("f", ("no", "yes"))]
    training, later = rows(900, categories, 0), rows(300, categories + 2, 1)
    later[:5] = np.nan

    prepared = Preprocessor(kind, inputs, EncodedMatrix(tuple(training.T))).transform(later)

    dense = prepared.toarray() if sparse.issparse(prepared) else prepared
    np.testing.assert_allclose(dense, by_scikit_learn(kind, training, later), atol=1e-12)
