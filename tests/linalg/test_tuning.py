"""`python -m clarray tune`, and the file that it saves."""

import json

import numpy as np
import pytest

import clarray as xp
from clarray.__main__ import main
from clarray._kernels.gemm import gemm_cpu, tuning, tuning_file
from clarray._tuner import cases, contest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLARRAY_DATA_DIR", str(tmp_path))
    tuning._saved.cache_clear()
    yield tmp_path
    tuning._saved.cache_clear()


@pytest.fixture
def traits():
    """Those of a large NVIDIA GPU; no kernel is run for them."""
    return xp.default_device()._traits._replace(
        is_cpu=False,
        has_float64=True,
        vendor="nvidia",
        ptx_capability=90,
        max_group_size=1024,
        local_memory=48 * 1024,
    )


@pytest.fixture
def cpu():
    found = next((each for each in xp.devices() if each.kind == "cpu"), None)
    if found is None:
        pytest.skip("the CPU tilings need a CPU device")
    return found


def test_tunes_reports_saves_and_resets(cpu, folder, monkeypatch, capsys):
    first = tuning.shipped(cpu._traits, "cpu", 4)[0]
    good, unbuildable, wrong = (
        tuning.alternatives(cpu._traits, "cpu")[0],
        *(first._replace(depth=depth) for depth in (16, 32)),
    )
    write_source = gemm_cpu._source

    def spoil(spec, *rest):
        source = write_source(spec, *rest)
        if spec.tiling == unbuildable:
            return source + "\nnonsense"
        if spec.tiling == wrong:
            return source.replace("CPU_KERNEL(gemm)\n{", "CPU_KERNEL(gemm)\n{ return;")
        return source

    with monkeypatch.context() as patch:
        patch.setattr(gemm_cpu, "_source", spoil)
        patch.setattr(tuning, "shipped", lambda *_: [])
        patch.setattr(tuning, "alternatives", lambda *_: [good, wrong, unbuildable])
        patch.setattr(contest, "_SIZES", (256,))
        assert main(["tune", "--quick", "--device", "cpu"]) == 0
    output = capsys.readouterr()
    (path,) = folder.iterdir()
    assert str(path) in output.out
    assert output.out.count("dropped: wrong on a float32 product") == 1
    assert output.out.count("dropped: does not build") == 1
    assert "% cpu: timing" in output.err
    assert tuning.tilings(cpu._traits, "cpu", 4) == [good]

    # Traits that no plan has been cached for, as in a later process.
    later = cpu._posing_as(cpu._traits._replace(vendor="later"))
    used = []
    monkeypatch.setattr(
        gemm_cpu, "_source", lambda spec, *rest: used.append(spec.tiling) or spoil(spec, *rest)
    )
    a = np.arange(70 * 70, dtype=np.float32).reshape(70, 70) % 5
    on_device = xp.asarray(a, device=later)
    np.testing.assert_array_equal(on_device @ on_device, a @ a)
    assert used == [good]

    assert main(["tune", "--reset", "--device", "cpu"]) == 0
    assert not path.exists()
    assert tuning.tilings(cpu._traits, "cpu", 4)[0] == first


@pytest.mark.parametrize("kind", ["gpu", "tensor", "tensor convolution", "double"])
def test_keeps_the_fastest_of_each_class(traits, kind, monkeypatch):
    def seconds(self, entrant, case, operands):
        tiling = entrant.tiling
        return 1 / (tiling.item_rows * tiling.item_columns * (tiling.stages or tiling.depth))

    monkeypatch.setattr(contest.Contest, "_time", seconds)
    monkeypatch.setattr(contest, "_SIZES", (256,))
    monkeypatch.setattr(cases.Case, "is_right", lambda *_: True)
    race = contest.Contest(xp.default_device()._posing_as(traits), kind, quick=False)
    winners = race.run(lambda stage: None)
    assert 2 <= len(winners) <= {"gpu": 7, "tensor": 11, "double": 8}.get(kind, 4)
    fastest = max(winners, key=lambda each: each.speed)
    assert fastest.design in [
        each.tiling for each in race.entrants if each.rate == max(e.rate for e in race.entrants)
    ]
    assert fastest.speed == max(each.speed for each in tuning.shipped(traits, kind, 4))
    if kind == "gpu":
        assert {each.bytes for each in winners} == {4, 8, 16}
    tuning.save(traits, {kind: winners})
    assert tuning.tilings(traits, kind, 4) == winners


def test_every_candidate_divides_evenly_among_its_work_items(traits):
    unshipped = traits._replace(name="", vendor="")
    for tiling in tuning.alternatives(traits, "gpu") + tuning.alternatives(unshipped, "gpu"):
        assert tiling.rows % (4 * tiling.item_rows) == 0
        assert tiling.columns % (8 * tiling.item_columns) == 0
        assert tiling.group_size % tiling.rows == tiling.group_size % tiling.columns == 0


def test_saved_tilings_are_for_one_device_and_driver_and_dtype_width(traits):
    mine = tuning.alternatives(traits, "gpu")[0]._replace(speed=0.5)
    tuning.save(traits, {"gpu": [mine]})
    assert tuning.tilings(traits, "gpu", 4) == [mine]
    assert tuning.tilings(traits, "gpu", 16) == tuning.shipped(traits, "gpu", 16)
    for other in (traits._replace(name="other"), traits._replace(driver="other")):
        assert tuning.tilings(other, "gpu", 4) == tuning.shipped(other, "gpu", 4)


def with_field(name, value):
    def spoil(content):
        content["tilings"]["gpu"][0][name] = value
        return json.dumps(content)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda content: json.dumps(content)[:-20], "line 1"),
        (lambda content: "[" * 100_000, "recursion"),
        (lambda content: "[]", "not a tuning file"),
        (lambda content: json.dumps(content | {"version": 2}), "a newer clarray"),
        (lambda content: json.dumps(content | {"driver": "other"}), "another device"),
        (lambda content: json.dumps(content | {"tilings": {"gpu": 3}}), "not iterable"),
        (with_field("rows", "128\n#error"), "does not know"),
        (with_field("rows", 96), "does not know"),
        (with_field("registers", "1 -Dx"), "does not know"),
        (with_field("colour", 1), "colour"),
        (with_field("speed", 0), "speed 0"),
        (with_field("speed", float("nan")), "speed nan"),
    ],
)
def test_a_damaged_file_is_named_and_ignored(traits, spoil, reason):
    path = tuning.save(traits, {"gpu": tuning.alternatives(traits, "gpu")[:1]})
    path.write_text(spoil(json.loads(path.read_text())))
    with pytest.warns(RuntimeWarning, match=reason) as caught:
        found = [tuning.tilings(traits, "gpu", 4) for _ in range(2)]
    (warning,) = caught
    assert str(path) in str(warning.message)
    assert found[0] == found[1] == tuning.shipped(traits, "gpu", 4)


def test_a_failed_save_leaves_the_old_file(traits, folder, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    path = tuning.save(traits, {"gpu": tuning.alternatives(traits, "gpu")[:1]})
    before = path.read_bytes()
    monkeypatch.setattr(tuning_file.os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        tuning.save(traits, {})
    assert list(folder.iterdir()) == [path]
    assert path.read_bytes() == before


def test_an_unusable_folder_is_reported_before_any_work(folder, monkeypatch, capsys):
    (folder / "file").touch()
    monkeypatch.setenv("CLARRAY_DATA_DIR", str(folder / "file" / "data"))
    builds = xp.cache_info().builds
    assert main(["tune"]) == 1
    assert str(folder / "file") in capsys.readouterr().err
    assert xp.cache_info().builds == builds


def test_a_warpgroup_tiling_stays_one_when_it_is_tried_and_saved():
    traits = xp.default_device()._traits._replace(vendor="nvidia", ptx_capability=90)
    fastest = tuning.shipped(traits, "tensor", 4)[0]
    assert fastest.warpgroups
    assert tuning._recognise("tensor", fastest.design._asdict()).warpgroups
