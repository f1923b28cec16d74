import copy
import pickle

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_equal
from webtensor import nn


class Model(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2)
        self.blocks = [nn.Dropout(), (nn.Linear(2, 2, bias=False),)]
        self.extras = {"gain": wt.ones(2), "ids": wt.arange(2), "title": "text"}
        self.blocks[1][0].weight = self.first.weight
        self.register_buffer("seen", [0.0, 0.0])
        self.register_buffer("scratch", wt.zeros(1), persistent=False)

    def __call__(self, x):
        return self.blocks[1][0](self.first(x)) * self.extras["gain"]


def contents(model):
    return {name: value.tolist() for name, value in model.state_dict().items()}


def test_parameters_are_found_in_containers_and_tied_ones_are_listed_once():
    model = Model()
    names = ["first.weight", "first.bias", "extras.gain"]
    assert [name for name, _ in model.named_parameters()] == names
    assert model.parameters()[2] is model.extras["gain"]
    assert len(model.parameters()) == 3
    assert list(model.state_dict()) == [*names, "extras.ids", "seen"]


def test_train_and_eval_reach_every_module_through_its_own_method():
    class Frozen(nn.Module):
        def train(self, mode=True):
            return super().train(False)

    model = Model()
    assert model.eval() is model
    assert [module.training for module in model.modules()] == [False] * 4
    model.frozen = Frozen()
    assert model.train() is model
    assert [module.training for module in model.modules()] == [True] * 4 + [False]


def test_a_state_dict_is_a_snapshot_and_loads_in_place(device):
    model = Model()
    weight, before, state = model.first.weight, contents(model), model.state_dict()
    weight += 1
    assert model.load_state_dict(state) == ([], [])
    assert contents(model) == before
    assert weight is model.first.weight is model.blocks[1][0].weight
    state["seen"] += 1
    assert contents(model) == before


def test_loading_converts_to_each_arrays_dtype_and_device(gpu):
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": wt.asarray(np.ones((1, 2))), "bias": wt.ones(1, device="cpu")})
    for parameter in layer.parameters():
        assert parameter.device == gpu
        assert_equal(parameter, np.ones(parameter.shape, np.float32))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"seen": None, "sean": [0, 0]}, ValueError, "missing 'seen'; unexpected 'sean'"),
        ({"seen": [1.0]}, ValueError, r"'seen' has shape \(1,\)"),
        ({"extras.ids": [0.5, 1]}, TypeError, "'extras.ids' is float64"),
        ({"blocks.1.0.weight": np.ones((2, 2))}, ValueError, "are tied"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(change, error, message):
    model = Model()
    before = contents(model)
    state = {name: x for name, x in (Model().state_dict() | change).items() if x is not None}
    with pytest.raises(error, match=message):
        model.load_state_dict(state)
    assert contents(model) == before


def test_a_partial_state_loads_if_not_strict_and_a_tie_has_either_name():
    model = Model()
    result = model.load_state_dict({"blocks.1.0.weight": np.eye(2), "other": 1}, strict=False)
    assert result.missing_keys == ["first.bias", "extras.gain", "extras.ids", "seen"]
    assert result.unexpected_keys == ["other"]
    assert_equal(model.first.weight, np.eye(2, dtype=np.float32))


def test_copies_and_pickles_keep_ties_and_public_names():
    model = Model().eval()
    twin = copy.deepcopy(model)
    assert contents(twin) == contents(model)
    assert twin.first.weight is twin.blocks[1][0].weight is not model.first.weight
    data = pickle.dumps(nn.Sequential(model.first, nn.relu))
    assert b"webtensor.nn." not in data
    assert pickle.loads(data)[0].weight.tolist() == model.first.weight.tolist()


def test_sequential_takes_functions_and_names():
    model = nn.Sequential(lambda x: x + 1, nn.Linear(1, 1)).append(wt.negative)
    model.load_state_dict({"1.weight": [[2]], "1.bias": [3]})
    assert_equal(model(wt.ones(1)), [-7])
    assert_equal(model[:2](wt.ones(1)), [7])
    model[-1] = wt.square
    assert_equal(model(wt.ones(1)), [49])
    assert len(model) == 3
    assert list(nn.Sequential({"head": model[1]}).state_dict()) == ["head.weight", "head.bias"]


def test_repr_shows_the_structure():
    assert repr(nn.Sequential(Model(), nn.relu)).splitlines() == [
        "Sequential(",
        "  (0): Model(",
        "    (first): Linear(in_features=2, out_features=2, bias=True)",
        "    (blocks.0): Dropout(p=0.5)",
        "    (blocks.1.0): Linear(in_features=2, out_features=2, bias=False)",
        "  )",
        "  (1): relu",
        ")",
    ]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("nn.Module()(1)", NotImplementedError, "does not define forward"),
        ("nn.Sequential(nn.ReLU)", TypeError, "is a class"),
        ("nn.Sequential([model])", TypeError, r"Sequential\(\*layers\)"),
        ("model.train('eval')", TypeError, "True or False"),
        ("model.register_buffer('first', 1.0)", ValueError, "exists already"),
        ("model.load_state_dict('model.npz')", TypeError, "not a str"),
        ("model.blocks.append(model) or model.eval()", ValueError, "contain itself"),
    ],
)
def test_a_mistake_is_named(source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {"nn": nn, "model": Model()})
