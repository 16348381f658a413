from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seldzoo import Events, UserError, read_events

ROWS = [
    {"start": 0.6, "end": 2.2, "label": "speech", "azimuth": 132, "elevation": -17.5},
    {"start": 3, "end": 64, "label": "dog"},
]


def read(text, **options):
    Path("a.csv").write_bytes(text.encode())
    return read_events("a.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label,azimuth,elevation\n0.6,2.2,speech,132,-17.5\n3,64,dog,,\n",
        "\ufeffStart;End;Label;Azimuth;Elevation\r\n0,6;2,2;speech;132;-17,5\r\n3;64;dog;;\r\n",
        "My labels\n\nlabel\tstart\tend\televation\tazimuth\nspeech\t.6\t2.2\t-17.5\t132\n\ndog\t3\t64",
        'start,end,label,azimuth,elevation,note\n0.6, 2.2, "speech",132°,-17.5,"a, b"\n,,,\n3,1:04,dog,n/a',
        "Start (ms),End (ms),Class,Azimuth [deg],Elevation\n600,2200,speech,132,-17.5\n3000,64000,dog",
    ],
)
def test_tables_as_people_save_them(text):
    assert list(read(text)) == [pytest.approx(row) for row in ROWS]


@pytest.mark.parametrize("text", ["", "\n\n", "start,end,label\n"])
def test_an_empty_file_is_silence(text):
    assert len(read(text)) == 0


@pytest.mark.parametrize(
    ("text", "options", "row"),
    [
        ("7,2,30,-10", {}, (0.7, 30, -10, None)),
        ("7,2,30,-10", {"edition": "2019"}, (0.14, 30, -10, None)),
        ("7,2,1,30,40", {"edition": "2024"}, (0.7, 30, 40, None)),
        ("7,2,1,30,40", {"edition": "2024", "predicted": True}, (0.7, 1, 30, 0.4)),
        ("7,2,1,30,40", {"format": "polar-cm"}, (0.7, 1, 30, 0.4)),
        ("7,2,0,30,-10,250", {}, (0.7, 30, -10, 2.5)),
        ("7,2,0,30,-10,2.5", {"format": "track-polar-m"}, (0.7, 30, -10, 2.5)),
        ("7,2,0,0,0.5,0.5", {"edition": "2021", "predicted": True}, (0.7, 90, 45, None)),
        ("7,2,0,0,-0.7,0,2.5", {}, (0.7, -90, 0, 2.5)),
        ("7,2,0,0,-0.7,0,0", {}, (0.7, -90, 0, None)),
        ("frame,class,source,azimuth,distance,onscreen\n7,2,0,30,250,1", {}, (0.7, 30, None, 2.5)),
    ],
)
def test_each_dialect_has_its_meaning(text, options, row):
    (found,) = read(text, **options)
    assert found["label"] == "2"
    assert [
        found.get(key) for key in ("start", "azimuth", "elevation", "distance")
    ] == pytest.approx(row)


def test_an_event_list_of_still_sources_is_read_by_its_names():
    (row,) = read(
        "azi,ele,note,dist,sound_event_recording,start_time,end_time\n30,10,ok,2,cough001.wav,1,2"
    )
    assert row == {
        "start": 1,
        "end": 2,
        "label": "cough",
        "azimuth": 30,
        "elevation": 10,
        "distance": 2,
    }


def test_tut_sources_move_as_described():
    header = "sound_event_recording,start_time,end_time,ele,azi"
    turning = read(f"{header},speed,dist\n1234-3-0-0.wav,1,3,10,170,20,1")
    assert set(turning.label) == {"dog_bark"}
    assert (turning.start[50], turning.azimuth[50], turning.elevation[50]) == (2, -170, 10)
    rising = read(f"{header},ele_dir,azi_dir,speed,dist\nknock042.wav,0,2,0,40,80,40,30,1")
    assert set(rising.label) == {"knock"}
    assert (rising.azimuth[50], rising.elevation[50]) == pytest.approx((40, 30))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1,2,0,30,5,2.7", {}, "line 1: a distance of 2.7 cm .* set format to track-polar-m"),
        ("1,2,0,30,10\n2,2,9,30,250", {}, "line 2: an elevation of 250 .* set format to polar-cm"),
        ("1,2,0,30,5,270", {"edition": "2022", "predicted": True}, "no direction vector"),
        ("1,2,30,5\n\n2,2,x,5", {}, "line 3: azimuth is 'x'"),
        ("1,x,y,5\n2,2,30,5", {}, "line 1: label is 'x'"),
        ("1,2,30,5\n2,2,30", {}, "line 2: this row has 3 columns"),
        ("1,2,30,5\n2,2,nan,5", {}, "line 2: azimuth is 'nan'"),
        ("1,2,30,5", {"classes": ["a", "b"]}, "line 1: class 2 is out of range"),
        ("0.5,2,30,5", {}, "frame 0.5 is not a whole number"),
        ("99999999999,2,30,5", {}, "not a whole number from 0 to"),
        ("start,end,label\n2,1,a", {}, r"line 2: the end \(1\) must be after"),
        ("start,end,label\n1,2,", {}, "line 2: the label is empty"),
        ("start,end,label,azimut\n1,2,a,3", {}, "Did you mean 'azimuth'"),
        ("start,label,azimuth\n1,a,3", {}, "no column 'end'"),
        ("start,end,label\n1,2,a\n1,2,Total", {}, "line 3: .* row of totals"),
        ("10,1\n11,1,0,30,0", {}, "line [12]: th.* columns"),
        ("frame,class,azimuth,elevation,distance\n0,1,0,0,3", {}, "3 cm is implausible"),
        ("start,end,label,Angle\n1,2,a,3", {}, "'Angle' may hold a direction"),
        ('Start (ms),End (ms),label\n"1,500","2,000",a', {}, "thousands or decimals"),
        ("start,end,label\n0:0:05:12,0:0:07:00,a", {}, "frame rate of a timecode"),
        ("0,0,0,0.6,0.8,0", {}, "looks like x, y, z.* cartesian"),
        ("file,start,end,label\na,1,2,x\nb,1,2,x", {}, "events of 2 files"),
        ("hello", {}, "expected a header"),
    ],
)
def test_faults_are_named_with_their_line(text, options, message):
    with pytest.raises(UserError, match=f"a.csv.*{message}"):
        read(text, **options)


frame_rows = st.lists(
    st.tuples(
        *(st.integers(*each) for each in [(0, 600), (0, 2), (-90, 90), (-89, 89), (30, 900)])
    ),
    min_size=1,
).map(sorted)


@pytest.mark.parametrize(
    "format", ["events", "2020", "2024", "2024-baseline", "2025", "track-polar-cm"]
)
@given(rows=frame_rows)
def test_write_then_read(tmp_path_factory, format, rows):
    frame, label, azimuth, elevation, cm = np.array(rows).T
    classes, path = ["a,b", "=c", "é"], tmp_path_factory.getbasetemp() / "round.csv"
    places = {"azimuth": azimuth, "elevation": elevation, "distance": cm / 100}
    events = Events(frame / 10, (frame + 1) / 10, np.array(classes)[label], **places)
    events.write(path, format, classes)
    back = read_events(path, format=None if format == "events" else format, classes=classes)
    assert back.label.tolist() == events.label.tolist()
    lacking = {"2020": "distance", "2025": "elevation"}.get(format)
    for column in {"start", "end", *places} - {lacking}:
        np.testing.assert_allclose(getattr(back, column), getattr(events, column), atol=0.01)


def test_a_label_is_never_a_spreadsheet_formula():
    Events([0], [1], ["=1+1"]).write("a.csv")
    assert Path("a.csv").read_text() == "start,end,label\n0,1,'=1+1\n"


@pytest.mark.parametrize(
    ("folder", "options", "first"),
    [
        ("2020-reference", {"edition": "2020"}, (1.0, "5", 26, 2, None)),
        ("starss22-reference", {"edition": "2022"}, (1.2, "1", -98, -16, None)),
        (
            "2020-output-polar",
            {"edition": "2020", "predicted": True},
            (1.1, "5", 20.25, -6.87, None),
        ),
        (
            "2021-output-cartesian",
            {"edition": "2021", "predicted": True},
            (3.1, "2", -140.63, -0.02, None),
        ),
        (
            "2024-output-cartesian",
            {"edition": "2024", "predicted": True},
            (3.6, "9", 7.87, -9.7, 0.47),
        ),
        ("2024-submission", {"edition": "2024", "predicted": True}, (3.6, "9", 7, -9, 0.46)),
        ("spatialscaper-metres", {"format": "track-polar-m"}, (0.7, "2", 107, -20, 2.68)),
    ],
)
def test_real_label_files(shared, folder, options, first):
    paths = sorted((shared / "data/labels" / folder).glob("*.csv"))
    tables = [read_events(path, **options) for path in paths]
    assert [*map(len, tables)] == [len(path.read_text().split()) for path in paths]
    row = next(iter(tables[0]))
    keys = ("start", "label", "azimuth", "elevation", "distance")
    assert [row.get(key) for key in keys] == pytest.approx(first, abs=0.01)


@pytest.mark.parametrize(
    "folder", ["2021-output-cartesian", "2024-submission", "spatialscaper-metres"]
)
def test_real_files_under_the_wrong_reading_are_refused(shared, folder):
    for path in (shared / "data/labels" / folder).glob("*.csv"):
        with pytest.raises(UserError, match="set format to"):
            read_events(path)


def test_classes_are_numbered_by_their_place_in_the_list_if_there_is_one():
    for classes, number in ((["2", "5"], 1), ([], 5)):
        Events([0], [0.1], ["5"], azimuth=10).write("a.csv", "2023", classes)
        assert Path("a.csv").read_text() == f"0,{number},10,0\n"


@pytest.mark.parametrize(
    "text",
    ["start,end,label,x,y,z\n0,1,a,0,2,0", "frame,class,azimuth (rad),elevation\n0,1,1.5708,0"],
)
def test_other_ways_to_give_a_direction(text):
    assert read(text).azimuth == pytest.approx([90], abs=1e-3)


@pytest.mark.parametrize(("source", "track"), [("Alice", np.nan), ("2", 2)])
def test_a_source_column_is_the_track_only_if_it_holds_numbers(source, track):
    Path("a.csv").write_text(f"start,end,label,Source\n1,2,speech,{source}")
    np.testing.assert_equal(read_events("a.csv").track, [track])


def test_a_class_number_out_of_range_is_not_written():
    with pytest.raises(UserError, match="'99' is out of range"):
        Events([0], [1], ["99"], azimuth=[0]).write("a.csv", "2023", ["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        "0.600000\t2.200000\tdog bark\n\\\t100\t2000\n61,000000\t62,500000\tcat\n",
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tSpecies\n"
        "1\tWaveform 1\t.6\t2.2\t1\tdog bark\n1\tSpectrogram 1\t.6\t2.2\t1\tdog bark\n2\tWaveform 1\t61\t62.5\t1\tcat",
        "tmin\ttier\ttext\ttmax\n0.6\tA\tdog bark\t2.2\n2.2\tA\t?\t61\n61\tA\tcat\t62.5",
        "Begin Time - msec\tBegin Time - ss.msec\tEnd Time - msec\tDuration - msec\tA\tB\n"
        "600\t0.6\t2200\t1600\tdog bark\t\n61000\t61\t62500\t1500\t\tcat",
        "A\t\t00:00:00.600\t0.6\t00:00:02.200\t2.2\t00:00:01.600\t1.6\tdog bark\n"
        "A\tBo\t00:01:01.000\t61.0\t00:01:02.500\t62.5\t00:00:01.500\t1.5\tcat",
        'start,end,label\n"0,6","2,200",dog bark\n61,"62,5",cat',
    ],
    ids=["audacity", "raven", "praat", "elan", "elan without a header", "decimal commas"],
)
def test_what_annotation_programs_export(text):
    rows = [(row["start"], row["end"], row["label"]) for row in read(text)]
    assert rows == [(0.6, pytest.approx(2.2), "dog bark"), (61, 62.5, "cat")]


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label,azim,elev\n1,1.1,1,30,5",
        "0,1,2,3,4\n10,1,0,30,5",
        ",0,1,2,3,4\n0,10,1,0,30,5",
        "frame_number,active_class_index,source_number_index,DOA,elevation\n10,1,0,30,5",
        "1.0\t1.1\t1 az 30 el 5",
        "1.0\t1.1\t1\xa0az\xa030 el 5\0",
        "My labels\t\t\n# Exported: today\n1.0\t1.1\t1 az 30 el 5\t",
    ],
)
def test_no_direction_is_dropped(text):
    (row,) = read(text)
    assert [row[key] for key in ("start", "label", "azimuth", "elevation")] == [1, "1", 30, 5]


def test_a_bad_time_in_audacitys_labels_is_pointed_at():
    with pytest.raises(UserError, match="line 2: start is 'n/a'"):
        read("0.5\t1\tdog\nn/a\t2\tcat")
