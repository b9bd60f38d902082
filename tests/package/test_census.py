"""`python -m benchmarks.census`, and that it leaves out no function that computes."""

import importlib
import inspect
import json
import statistics

import pytest

import clarray as xp
from benchmarks.census import __main__ as census
from benchmarks.census import measuring
from benchmarks.census.rows import all_rows

NAMESPACES = {
    "": "clarray",
    **{f"{name}.": f"clarray.{name}" for name in ("fft", "linalg", "random", "special")},
    "emath.": "clarray.lib.scimath",
}
NO_ROW = {
    "they give views, or arrays with no values": """
        array_split atleast_1d atleast_2d atleast_3d broadcast_arrays broadcast_to diagonal dsplit
        empty empty_like expand_dims fliplr flipud hsplit imag ix_ linalg.diagonal
        linalg.matrix_transpose matrix_transpose moveaxis permute_dims real reshape rollaxis split
        squeeze swapaxes unstack vsplit
    """,
    "they look at no element": """
        __array_namespace_info__ base_repr binary_repr broadcast_shapes can_cast common_type
        einsum_path finfo format_float_positional format_float_scientific get_array_module iinfo
        iscomplexobj isdtype isfortran isrealobj isscalar issubdtype iterable may_share_memory
        min_scalar_type mintypecode ndim promote_types result_type shape shares_memory size typename
    """,
    "they are settings, or about the device": """
        cache_info default_device devices empty_cache errstate fuse fusion get_printoptions geterr
        matmul_precision memory_info opencl_queue printoptions profile random.get_state random.seed
        random.set_state set_printoptions seterr show_config synchronize use_device
    """,
    "they move data to or from the host or another library": """
        array array2string array_repr array_str asanyarray asarray asnumpy from_dlpack from_pyopencl
        frombuffer fromfile fromiter fromstring genfromtxt load loadtxt ndenumerate random.bytes
        save save_safetensors savetxt savez savez_compressed to_pyopencl
    """,
    "they only call one that has a row": """
        amax amin concat diag_indices diag_indices_from linalg.cross linalg.matmul linalg.outer
        linalg.tensordot linalg.trace linalg.vecdot random.random_sample random.ranf random.sample
        require special.log_softmax special.softmax
    """,
    "they call the user's function for each line": "apply_along_axis",
    "NumPy and CuPy have nothing like them, and PyTorch is their peer": """
        avg_pool col2im conv1d conv2d conv3d dequantize im2col max_pool quantize quantize_blocks
        quantize_channels
    """,
}


def public_functions():
    for prefix, path in NAMESPACES.items():
        module = importlib.import_module(path)
        for name in module.__all__:
            if callable(function := getattr(module, name)) and not inspect.isclass(function):
                yield prefix + name, function


def test_every_function_that_computes_has_a_row():
    functions = dict(public_functions())
    used = {name for row in all_rows() for name in row.names} & functions.keys()
    excused = {name for names in NO_ROW.values() for name in names.split()}
    assert sorted(excused - functions.keys()) == sorted(excused & used) == []
    # Another name for a function needs no row of its own.
    covered = {id(functions[name]) for name in used | excused}
    assert [name for name, function in functions.items() if id(function) not in covered] == []


def test_rows_are_distinct():
    labels = [row.label for row in all_rows()]
    assert len({*labels}) == len(labels)


def test_reports_sorted_ratios_their_mean_and_wrong_results(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(measuring, "let_threads_settle", lambda: None)
    monkeypatch.setattr(xp, "positive", xp.negative)
    monkeypatch.setattr(xp, "copyto", lambda *arrays, where: None)
    monkeypatch.setattr(xp.random, "rand", xp.random.randn)
    path, wrong = tmp_path / "census.json", ["positive(x)", "copyto(", "random.rand("]
    only = [f"--only={part}" for part in ("subtract(x, y)", "copy(m)", "random.randn", *wrong)]
    assert census.main([*only, "--power=12", "--repeats=1", f"--json={path}"]) == 1
    report = json.loads(path.read_text())
    ratios = [row["seconds"]["NumPy"] / row["seconds"]["clarray"] for row in report["rows"]]
    assert [row["ratio"] for row in report["rows"]] == sorted(ratios, reverse=True)
    assert len(ratios) == 4
    assert report["geometric mean"] == pytest.approx(statistics.geometric_mean(ratios))
    assert capsys.readouterr().out.count("Failed: ") == len(report["failures"]) == 4
