"""Pictures and sounds as people save them."""

import io

import numpy as np
import polars as pl
import pytest
import soundfile
import torch
from PIL import Image
from support import media, runs
from transformers.audio_utils import mel_filter_bank, spectrogram, window_function

import plait
from plait import PlaitError
from plait.data.read import read_table
from plait.inputs.media import pictures, sound, sources, video

PICTURE = media.pictures(1)["input"][0, :, :12].copy()
LABELS = {"stands": "classify"}


def decoded(kind, cells, **options):
    """A column's frames, as the model gets them."""
    rows = (
        {"input": cells, "stands": [n % 2 for n in range(len(cells))]}
        if not isinstance(cells, str)
        else cells
    )
    workload = runs.workload(media.config(kind, LABELS, rows, options))
    return workload.examples["data"]["train"].parts[0].lessons["stands"].views[kind].clips.frames.rows()


def test_every_form_of_a_picture_gives_the_same_pixels(tmp_path):
    grey, turned = Image.fromarray(PICTURE), Image.Exif()
    turned[pictures.ORIENTATION] = 6
    grey.save(tmp_path / "grey.png")
    grey.convert("RGB").save(tmp_path / "colour.PNG")
    grey.convert("RGB").quantize(4).save(tmp_path / "palette.png")
    grey.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    Image.fromarray(PICTURE.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.dstack([0 * PICTURE] * 3 + [255 - PICTURE])).save(tmp_path / "ink.png")
    np.save(tmp_path / "array.npy", PICTURE)
    in_memory = [
        grey,
        PICTURE / 255 * 1.0000001,
        PICTURE[None],
        torch.tensor(PICTURE),
        PICTURE.tolist(),
        PICTURE.astype(float),
    ]
    stored = [(tmp_path / "grey.png").read_bytes(), {"bytes": None, "path": str(tmp_path / "grey.png")}]
    for frames in decoded("image", [*map(str, tmp_path.iterdir()), *in_memory, *stored]):
        np.testing.assert_array_equal(frames[0], np.dstack([PICTURE] * 3))


def test_a_large_turned_jpeg_is_scaled_upright(tmp_path):
    turned = Image.Exif()
    turned[pictures.ORIENTATION] = 8
    large = Image.fromarray(PICTURE.repeat(50, 0).repeat(50, 1))
    large.rotate(-90, expand=True).convert("CMYK").save(tmp_path / "a.jpg", exif=turned, quality=95)
    frames = decoded("image", [str(tmp_path / "a.jpg")] * 2)[0]
    assert frames.shape == (1, 64, 48, 3)
    assert np.abs(frames[0, 2::4, 2::4, 0] - PICTURE.astype(int)).mean() < 2


def test_arrays_in_files_and_paths_beside_their_list(tmp_path, monkeypatch):
    rows = media.pictures(4)
    np.savez(tmp_path / "a.npz", **rows)
    frame = pl.DataFrame(rows)
    frame.write_parquet(tmp_path / "arrays.parquet")
    frame.with_columns(pl.col("input").cast(pl.List(pl.List(pl.UInt8)))).write_parquet(
        tmp_path / "lists.parquet"
    )
    (tmp_path / "in").mkdir()
    for number, image in enumerate(rows["input"]):
        Image.fromarray(image).save(tmp_path / "in" / f"{number}.png")
    pl.DataFrame({"input": [f"in\\{n}.png" for n in range(4)], "stands": [0, 1, 0, 1]}).write_csv(
        tmp_path / "a.csv"
    )
    monkeypatch.chdir(tmp_path / "in")
    for name in ("a.npz", "arrays.parquet", "lists.parquet", "a.csv"):
        np.testing.assert_array_equal(
            np.concatenate(decoded("image", str(tmp_path / name)))[..., 0], rows["input"]
        )


def test_a_folder_of_frames_is_in_natural_order(tmp_path):
    for number in range(12):
        Image.fromarray(np.full((8, 8), number, np.uint8)).save(tmp_path / f"frame{number}.png")
    (tmp_path / "notes.txt").touch()
    assert decoded("video", [str(tmp_path)] * 2)[0][:, 0, 0, 0].tolist() == list(range(12))


def test_every_form_of_a_sound_gives_the_same_samples(tmp_path):
    for name, rate, channels in [("a.wav", 8000, 1), ("b.flac", 44100, 2), ("c.wav", 22050, 6)]:
        soundfile.write(tmp_path / name, np.stack([media.tone("abc", rate)] * channels, 1), rate, "PCM_24")
    arrays = [
        media.tone("abc"),
        (media.tone("abc") * 2**15).astype(np.int16),
        (media.tone("abc")[:, None] * 2**31).astype(np.int32),
        np.stack([media.tone("abc")] * 2),
    ]
    for source in [*tmp_path.iterdir(), *arrays]:
        np.testing.assert_allclose(sound.samples(source, 8000, 8000)[:1920], media.tone("abc"), atol=3e-3)
    assert {
        len(own) for own in decoded("audio", [*map(str, tmp_path.iterdir()), *arrays], array_rate=8000)
    } == {13}


def test_log_mels_equal_those_of_transformers():
    values = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    filters = mel_filter_bank(257, 40, 0, 8000, 16_000)
    options = {
        "fft_length": 512,
        "power": 2,
        "pad_mode": "constant",
        "mel_filters": filters,
        "log_mel": "log",
    }
    expected = spectrogram(values, window_function(400), 400, 160, **options).T
    np.testing.assert_allclose(sound.log_mels(values, 16_000), expected, atol=1e-3)


def png_header(width, height):
    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "name", "content", "message"),
    [
        ("image", "gone.png", None, "does not exist"),
        ("image", "words.png", b"hello", "cannot be read"),
        ("image", "half.png", png_header(900, 900)[:70], "cannot be read"),
        ("image", "huge.png", png_header(9000, 9000), "has more than 80,000,000 pixels"),
        ("audio", "words.wav", b"hello", "cannot be read"),
        ("audio", "long.wav", np.zeros(601 * 100), "is longer than 600 seconds"),
        ("audio", "empty.wav", np.zeros(0), "has no sound"),
        ("video", "words.mp4", b"hello", "is no clip"),
        ("video", "long.npy", np.zeros((video.MOST_FRAMES + 1, 5, 5), np.uint8), "has 2,001 frames"),
        ("image", "scaled.npy", np.full((5, 5), -1.0), "has values from -1.0"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_row_and_path_before_training(tmp_path, kind, name, content, message):
    path = tmp_path / name
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content) if name.endswith("npy") else soundfile.write(path, content, 100)
    rows = {key: list(own) for key, own in media.MAKERS[kind](6).items()}
    rows["input"][4] = str(path)
    with pytest.raises(PlaitError, match=f"row 5, column 'input': {path} {message}"):
        plait.train(media.config(kind, LABELS, rows), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_changed_picture_is_changed_data(tmp_path):
    for name in "ab":
        Image.fromarray(PICTURE).save(tmp_path / f"{name}.png")
    config = media.config(
        "image", LABELS, {"input": [str(tmp_path / f"{n}.png") for n in "ab"], "stands": [0, 1]}
    )
    model = plait.train(config, tmp_path / "run")
    forms = [
        tmp_path / "a.png",
        [tmp_path / "a.png"],
        [str(tmp_path / "a.png")],
        PICTURE[None],
        [Image.fromarray(PICTURE)],
    ]
    assert len({str(model.predict_proba(data)) for data in forms}) == 1
    Image.fromarray(255 - PICTURE).save(tmp_path / "b.png")
    with pytest.raises(PlaitError, match=r"the data of data \(train files\) has changed"):
        plait.train(config, tmp_path / "run")


@pytest.mark.parametrize("large_and_slow", [False, True])
def test_cells_keep_their_order_in_threads_and_on_disk(large_and_slow, monkeypatch):
    monkeypatch.setattr(sources, "QUICK", -1 if large_and_slow else 9)
    monkeypatch.setattr(sources, "IN_MEMORY", 8 if large_and_slow else 2**20)
    cells = sources.Sources(read_table({"a": np.arange(1800).reshape(300, 3, 2)}, [])["a"])
    frames, _ = sources.stored(cells.map(np.negative))
    assert frames.values.tolist() == (-np.arange(1800)).reshape(900, 2).tolist()


@pytest.mark.parametrize("coloured", [None, 0, 1, 1001])
def test_one_coloured_picture_among_many_grey_ones_keeps_the_colours(coloured):
    cells = [np.zeros((6, 8, 3 if row == coloured else 1), np.uint8) for row in range(1002)]
    assert decoded("image", cells)[0].shape == (1, 6, 8, 1 if coloured is None else 3)
