from itertools import combinations

import numpy as np

from hustings.analysis.report import Report, name_rows, place_labels, shorten


def test_labels_of_crowded_points_stay_apart_and_inside_the_axes(tmp_path):
    points = np.vstack([np.random.default_rng(0).normal(0, 0.03, (27, 2)), [[1, 1]] * 3])
    names = [f"{name} {n}" for n in range(10) for name in ("Model", "毛泽东", "جمال عبد")]
    with Report(tmp_path, "T").figure("crowd", "", (7, 6)) as figure:
        axes = figure.subplots()
        axes.set(xlim=(-1, 1), ylim=(-1, 1))
        notes = place_labels(axes, points, names)
        boxes, frame = [note.get_window_extent() for note in notes], axes.get_window_extent()
    assert [note.get_text() for note in notes] == names
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(frame.contains(*corner) for box in boxes for corner in box.corners())


def test_a_long_name_keeps_both_its_ends_on_one_line():
    assert shorten("meta-llama/Llama-3.1-\n70B-Instruct\x00", 20) == "meta-llama/…Instruct"


def test_rows_are_named_beside_their_places_and_inside_the_figure(tmp_path):
    names = ["iiiiiiiiiiiiiiiiiiii", "WWWWWWWWWWWWWWWW", "毛泽东"]
    with Report(tmp_path, "T").figure("rows", "", (4, 2), pdf=False) as figure:
        axes = figure.subplots()
        name_rows(axes, names)
        axes.set_ylim(2.5, -0.5)
    assert [text.get_text() for text in axes.texts] == names
    for row, text in enumerate(axes.texts):
        box = text.get_window_extent()
        assert 0 <= box.x0 < box.x1 < axes.bbox.x0
        assert box.y0 < axes.transData.transform((0, row))[1] < box.y1
