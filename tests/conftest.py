from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from scipy.special import expit

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

REFERENCE = Path(__file__).parent / "reference"


@pytest.fixture(autouse=True)
def headless():
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.fixture
def train():
    """Simulated: numeric age, bmi, crp and noise, text sex and stage, outcome y and weights w."""
    return pd.read_csv(REFERENCE / "train.csv")


@pytest.fixture
def new():
    """More rows of the predictors, some beyond the training range."""
    return pd.read_csv(REFERENCE / "new.csv")


@pytest.fixture
def X(train):
    return train.drop(columns=["y", "w"])


@pytest.fixture
def y(train):
    return train["y"].to_numpy()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def draw(rng):
    """Draws beta outcomes, given the logit of the mean and the precision."""
    return lambda eta, phi=50: rng.beta(expit(eta) * phi, expit(-eta) * phi)
