"""What is refused, and in what words."""

import numpy as np
import pytest

import clarray as xp
from tests.onnx.support import model_of

SIGNATURE = "(float[n, 2] x) => (float[n, 2] y)"


def adding():
    return model_of(SIGNATURE + "{ y = Add(x, w) }", w=np.array([1, 2], np.float32))


def test_all_that_is_unsupported_is_named_at_once():
    model = model_of(
        SIGNATURE
        + """{
        a = own.Mystery(x)
        b = Multinomial(a)
        c = Pad <mode = "mirror"> (b, b)
        d = Cast <to = 8> (c)
        y = If(d) <then_branch = t () => (float r) { r = own.Inner(x) },
                   else_branch = e () => (float r) { r = com.microsoft.Gelu <extra = 1> (x) }>
    }"""
    )
    with pytest.raises(NotImplementedError) as raised:
        xp.onnx.load(model)
    assert str(raised.value) == (
        "onnx.load: not supported: Multinomial; Pad with mode='mirror'; com.microsoft.Gelu with "
        "the attribute extra; own.Inner; own.Mystery; tensors of strings"
    )


def test_an_old_form_of_an_operator_is_refused():
    with pytest.raises(NotImplementedError, match="Add of opset 6"):
        xp.onnx.load(model_of(SIGNATURE + "{ y = Add(x, x) }", opset=6))


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("a = Add(x, y) y = Neg(a)", "has a cycle through the"),
        ("y = Add(x, y)", "has a cycle through the Add node 'y'"),
        ("y = Add(x, z)", "needs the value 'z', which nothing makes"),
        ("a = Neg(x)", "an output needs the value 'y'"),
        ("y = Neg(x) y = Abs(x)", "'y' is made twice"),
        ("y = Add(x)", "cannot have 1 inputs"),
        ("y = Concat(x)", "lacks its attribute 'axis'"),
        ('y = Concat <axis = "0"> (x)', "attribute 'axis' of a wrong name or type"),
        ("y = Cast <to = 99> (x)", "99 is not one of ONNX's element types"),
        ("y = other.Neg(x)", "'other', which has no opset"),
    ],
)
def test_a_broken_graph(nodes, words):
    with pytest.raises(ValueError, match=words):
        xp.onnx.load(model_of(f"{SIGNATURE} {{ {nodes} }}"))


def test_a_function_that_calls_itself_reaches_the_limit_of_depth():
    function = '<domain: "own", opset_import: ["own" : 1]> F (a) => (b) { b = own.F(a) }'
    with pytest.raises(ValueError, match="nested more than 32 deep"):
        xp.onnx.load(model_of(SIGNATURE + "{ y = own.F(x) }" + function))


def test_functions_that_multiply_are_refused_before_they_are_written_out(monkeypatch):
    header = '<domain: "own", opset_import: ["own" : 1]>'
    doubling = "{0} F{1} (a) => (b) {{ c = own.F{2}(a) b = own.F{2}(c) }}"
    functions = " ".join(doubling.format(header, n, n + 1) for n in range(25))
    monkeypatch.delattr("clarray.onnx._parsing._Parser.call")
    with pytest.raises(ValueError, match="over 500,000 nodes"):
        xp.onnx.load(model_of(SIGNATURE + "{ y = own.F0(x) }" + functions))


def test_a_damaged_file_loads_or_gets_a_clear_error(tmp_path):
    data = adding().SerializeToString()
    (path := tmp_path / "cut.onnx").write_bytes(data[: len(data) // 2])
    with pytest.raises(ValueError, match=r"cut\.onnx is damaged"):
        xp.onnx.load(path)
    with pytest.raises(ValueError, match="incomplete"):
        xp.onnx.load(b"")
    with pytest.raises(TypeError, match="a path, bytes or a ModelProto, not int"):
        xp.onnx.load(3)
    messages = []
    for at in range(len(data)):
        for byte in (0, 0x7F, 0xFF):
            try:
                xp.onnx.load(data[:at] + bytes([byte]) + data[at + 1 :])
            except (ValueError, NotImplementedError) as error:
                messages.append(str(error))
    assert len(messages) > len(data)
    assert [each for each in messages if not each.startswith("onnx")] == []


@pytest.mark.parametrize("size", [1, 3, 2**60, -1])
@pytest.mark.parametrize("is_raw", [True, False])
def test_values_that_do_not_fit_their_shape(size, is_raw):
    model = adding()
    (tensor,) = model.graph.initializer
    if not is_raw:
        tensor.ClearField("raw_data")
        tensor.float_data.extend([1, 2])
    tensor.dims[0] = size
    with pytest.raises(ValueError, match=rf"the tensor 'w', float32 \[{size}\]"):
        xp.onnx.load(model)


def saved_apart(folder, **entries):
    model = adding()
    (tensor,) = model.graph.initializer
    folder.mkdir()
    for each in (folder, folder.parent):
        (each / "w.bin").write_bytes(b"head" + tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in ({"location": "w.bin", "offset": "4"} | entries).items():
        tensor.external_data.add(key=key, value=value)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_read_from_the_folder_or_from_a_cache_of_links(tmp_path):
    path = saved_apart(tmp_path / "blobs")
    (links := tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "w.bin"):
        (links / name).symlink_to(path.parent / name)
    for each in (path, str(links / "model.onnx")):
        assert xp.onnx.load(each)([[1, 1]])["y"].tolist() == [[2, 3]]
    with pytest.raises(ValueError, match="must be loaded by its path"):
        xp.onnx.load(path.read_bytes())


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../w.bin"}, "outside the model's folder"),
        ({"location": "{parent}/w.bin"}, "outside the model's folder"),
        ({"location": "link.bin"}, "outside the model's folder"),
        ({"location": "absent.bin"}, "there is no file"),
        ({"offset": "8"}, "needs 8 bytes, and has 4"),
        ({"offset": "-4"}, "bad offset or length"),
        ({"length": "4"}, "needs 8 bytes, and has 4"),
    ],
)
def test_bad_external_data(tmp_path, entries, words):
    entries = {key: value.format(parent=tmp_path) for key, value in entries.items()}
    path = saved_apart(tmp_path / "model", **entries)
    (path.parent / "link.bin").symlink_to(tmp_path / "w.bin")
    with pytest.raises((ValueError, FileNotFoundError), match=words):
        xp.onnx.load(path)


@pytest.mark.parametrize(
    ("feeds", "error", "words"),
    [
        ({}, TypeError, r"the input 'x', float32 \[n, 2\], is missing"),
        ({"z": 1}, TypeError, "unknown or repeated input 'z'; the model takes x"),
        ({"x": np.ones((1, 2))}, TypeError, r"'x' must be float32 \[n, 2\], not float64 \[1, 2\]"),
        ({"x": [1, 2]}, ValueError, r"'x' must be float32 \[n, 2\], not float32 \[2\]"),
        ({"x": [[1, 2, 3]]}, ValueError, r"'x' must be float32 \[n, 2\], not float32 \[1, 3\]"),
        ({"x": [[1, 2], [3]]}, ValueError, r"'x' must be float32 \[n, 2\]: "),
        ({"x": "text"}, TypeError, r"'x' must be float32 \[n, 2\], not <U4"),
    ],
)
def test_a_wrong_input(feeds, error, words):
    with pytest.raises(error, match=words):
        xp.onnx.InferenceSession(adding()).run(None, feeds)


def test_an_unknown_output():
    with pytest.raises(ValueError, match="no output is 'z'; the model has y"):
        xp.onnx.InferenceSession(adding()).run(["z"], {"x": [[1, 2]]})


def test_an_error_while_running_names_the_node():
    model = model_of(SIGNATURE + "{ y = MatMul(x, x) }")
    model.graph.node[0].name = "square"
    with pytest.raises(ValueError, match=r"the MatMul node 'square', given float32 \[3, 2\], "):
        xp.onnx.load(model)(np.ones((3, 2), np.float32))


def test_names_never_reach_a_kernel():
    model, odd = adding(), '"); } #error /*'
    model.graph.node[0].name = model.graph.node[0].input[0] = model.graph.input[0].name = odd
    with xp.profile() as launched:
        assert xp.onnx.load(model)({odd: [[1, 1]]})["y"].tolist() == [[2, 3]]
    assert launched.kernels
    assert [each.name for each in launched.kernels if "#error" in each.name] == []
