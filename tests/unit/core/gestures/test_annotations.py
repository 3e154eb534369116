import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stillheart_core.errors import StillheartError
from stillheart_core.gestures.annotations import read_annotations, write_transcription
from stillheart_core.gestures.metrics import find_segments


def read_text(directory, text, encoding="utf-8"):
    (directory / "labels.txt").write_bytes(text.encode(encoding))
    return read_annotations([directory / "labels.txt"])[0]


@pytest.mark.parametrize(
    "text",
    [
        "1 2 pull out\n3 5 G2\n",
        "0 2 pull out True \r\n2 5 G2 False \r\n",
        "0 1 pull out 0.9\n2 4 G2 0.8\n",
        "1 3 pull out\n3 6 G2",
        '\ufeffstart,end,gesture,note\n1,2,pull out,"a, b"\n3,5,G2,\n,,,\n',
        "Trial;Label;Start frame;End frame\n7;pull out;0;2\n7;G2;2;5\n",
        "start end label\n3 5 G2\n1 2 pull out\n",
        '"pull out" 1 2\nG2 3 5\n',
        "Frame\tPhase\n0\tpull out\n1\tpull out\n2\tG2\n3\tG2\n4\tG2\n",
        "1 pull out\n2 pull out\n3 G2\n4 G2\n5 G2\n",
        "Trial 3 by S01\nsep=,\n\nstart,end,label\n1,2,pull out\nstart,end,label\n3,5,G2\n",
        "Peg transfer\nAnfang;Ende;Geste\n1;2;pull out\n3;5;G2\n",
        "Labels of one trial\n1 2 pull out\n3 5 G2\n",
        "gesture_start|gesture_end|gesture_name\n1|2|pull out\n3|5|G2\n",
        'start,end,label,note\n1,2,pull out,"two\nlines"\n3,5,G2,\n',
        "Title,\nframe,label\n0,pull out\n1,pull out\n2,G2\n3,G2\n4,G2\n",
        "frame_in,frame_out,label\n1,2,pull out\n3,5,G2\n",
        "1.0,2.0,pull out\n3.0,5.0,G2\n",
        "label,confidence\npull out,0.9\npull out,0.8\nG2,0.7\nG2,0.7\nG2,0.9\n",
        "label\npull out\npull out\nG2\nG2\nG2\n",
        "pull out\npull out\nG2\nG2\nG2\n",
    ],
)
def test_frame_labels_read_alike_in_every_layout(tmp_path, text):
    annotation = read_text(tmp_path, text)
    assert (annotation.segments, annotation.in_seconds) == ([(0, 2, "pull out"), (2, 5, "G2")], False)


@pytest.mark.parametrize(
    "text",
    [
        "0 1.5 G1\n1.5 62 G2\n",
        "0,0 1,5 G1\n1,5 62,0 G2\n",
        "start (ms),end (ms),label\n0,1500,G1\n1500,62000,G2\n",
        "tier\t\t00:00:00.000\t00:00:01.500\tG1\ntier\t\t00:00:01.500\t00:01:02.000\tG2\n",
        "start,end,label\nms,s,\n0,1.5,G1\n1500,62,G2\n",
        "onset (s)\tduration (s)\tlabel\n0\t1.5\tG1\n1.5\t60.5\tG2\n",
        "start (ms) end (ms) label\n0 1500 G1\n1500 62000 G2\n",
        "start_s;end_s;label\n0;1,5;G1\n1,5;62;G2\n",
    ],
)
def test_seconds_read_alike_in_every_layout(tmp_path, text):
    assert read_text(tmp_path, text, "utf-16") == ([(0, 1.5, "G1"), (1.5, 62, "G2")], True, False)


def test_whole_seconds_with_a_decimal_mark_are_not_frames(tmp_path):
    assert read_text(tmp_path, "0.0\t4.0\ta\n4.0\t8.0\tb\n") == ([(0, 4, "a"), (4, 8, "b")], True, False)


def test_a_number_that_distinguishes_labels_is_part_of_them(tmp_path):
    segments = read_text(tmp_path, "1 2 step 1\n3 4 step 2\n5 6 knot 1\n").segments
    assert [segment.label for segment in segments] == ["step 1", "step 2", "knot 1"]


def test_first_label_that_resembles_a_header_is_kept(tmp_path):
    assert read_text(tmp_path, "go to start\ngo to start\ngrasp\n").segments[0] == (0, 2, "go to start")


def test_gaps_are_unknown_and_the_later_of_two_spans_applies(tmp_path):
    labels = read_text(tmp_path, "1 3 a\n3 5 b\n4 6 c\n6 7 a\n8 9 b\n").sample_labels(np.arange(9))
    assert labels.tolist() == ["a", "a", "b", "c", "c", "a", "unknown", "b", "unknown"]


@settings(max_examples=20)
@given(st.lists(st.sampled_from(["G1", "G11", "knöt", "pull out"]), min_size=1))
def test_a_transcription_survives_writing_and_reading(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("transcription") / "trial.txt"
    write_transcription(path, find_segments(labels))
    assert read_annotations([path])[0].segments == find_segments(labels)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 5 G1\n9 6 G2", "ends before it starts"),
        ("1 9 G1\n3 5 G2", "two labels"),
        ("\n", "no labels"),
        ("1,5,G1\nnext phase,,\n6,9,G2\n", "not 'next phase'"),
        ("start,end,label\n", "no labels"),
        ("start,end\n1,5\n6,9\n", "none of its columns holds the labels"),
        ("end,label\n5,G1\n9,G2\n", "none gives its start"),
        ("#DIV/0!,5,G1\n6,9,G2", "#DIV/0!"),
        ("1,5,G1\n6,x,G2", "not 'x'"),
        ("1 5 G1\n6 9\n10 12 G1", "not '6 9'"),
        ("-1 5 G1\n6 9 G2", "-1"),
        ("frame,label\n2,a\n1,b\n", "not in order"),
    ],
)
def test_a_bad_annotation_is_refused(tmp_path, text, cause):
    with pytest.raises(StillheartError, match=cause):
        read_text(tmp_path, text)
