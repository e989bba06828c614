"""Inputs in the files that people have: NumPy's, ONNX's, and images."""

import io
import shutil
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnx import helper, numpy_helper

import modelc
from harness import assert_close, build, command, floats, parse

PROGRAMS = ["modelc", "modelc-run", "modelc-run-standalone"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compile_identity(dtype, shape):
    model = build([helper.make_node("Identity", ["x"], ["y"])], {"x": (dtype, shape)}, ["y"])
    modelc.compile(model).save("echo.mcb")


def read_back(*inputs, program="modelc"):
    """What the last `compile_identity` gets from these values of --input, or the error."""
    flags = ["--output-dir=.", *(f"--input={text}" for text in inputs)]
    line = [
        shutil.which(program) or pytest.skip(f"{program} is not built"),
        "run",
        "echo.mcb",
        *flags,
    ]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode in (0, 1)
    return np.load("y.npy") if done.returncode == 0 else done.stderr


def echo(dtype, shape, *inputs):
    compile_identity(dtype, shape)
    return read_back(*inputs)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(save):
    x = floats(2, 3)
    save("one.npz", x=np.asfortranarray(x).astype(">f4"))
    save("two.npz", other=-x, x=x)
    for text in ("one.npz", "x=one.npz", "x=two.npz"):
        assert_close(echo("f4", [2, 3], text), x, tolerance=0)
    assert "no input 'other'" in echo("f4", [2, 3], "two.npz")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i4", "i8", "u8", "?"])
def test_tensor_protos(dtype, tmp_path):
    x = np.array([[-3, 0, 100]]).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(x.dtype)
    for proto in (numpy_helper.from_array(x), helper.make_tensor("x", kind, x.shape, x.ravel())):
        (tmp_path / "x.pb").write_bytes(proto.SerializeToString())
        assert_close(echo(dtype, [1, 3], "x.pb"), x, tolerance=0)


def draw(height, width):
    y, x = np.mgrid[:height, :width]
    return np.dstack([255 * x / width, 255 * y / height, 0 * x + 40]).astype(np.uint8)


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp"])
def test_pictures(name):
    cv2.imwrite(name, draw(24, 32))
    rgb = cv2.imread(name)[..., ::-1]
    planes = np.float32(rgb.transpose(2, 0, 1)[None] / 255)
    assert_close(echo("f4", ["n", 3, "h", "w"], name), planes)
    assert_close(echo("f2", [3, 24, 32], name), np.float16(planes[0]), tolerance=1e-3)
    assert_close(echo("u1", [1, 24, 32, 3], f"x={name}"), rgb[None])
    assert_close(echo("i1", [24, 32, 3], name), np.int8(rgb - 128.0))
    grey = cv2.resize(
        np.float32(rgb @ [0.299, 0.587, 0.114] / 255), (8, 6), interpolation=cv2.INTER_AREA
    )
    assert_close(echo("f4", [1, 1, 6, 8], name), grey[None, None], tolerance=3e-2)
    assert "is not one picture" in echo("f4", [7], name)


def test_damaged_files_are_refused(tmp_path):
    modelc.compile(parse("(float[1, 3, 8, 8] x) => (y) { y = Neg(x) }")).save("m.mcb")
    cv2.imwrite("x.png", draw(8, 8))
    cv2.imwrite("x.bmp", draw(8, 8))
    cv2.imwrite("x.jpg", draw(8, 8))
    np.savez_compressed("x.npz", x=floats(1, 3, 8, 8))
    (tmp_path / "x.pb").write_bytes(numpy_helper.from_array(floats(1, 3, 8, 8)).SerializeToString())
    for path in tmp_path.glob("x.*"):
        whole = path.read_bytes()
        for length in (0, 5, len(whole) // 2, len(whole) - 20):
            path.write_bytes(whole[:length])
            done = command("run", "m.mcb", "--input", f"x={path.name}")
            assert done.returncode == 1
            assert done.stderr.startswith(f"error: {path.name}: ")


class Pipe(io.BytesIO):
    """An archive that is written here has each size after the data, not before."""

    def seek(self, *_):
        raise OSError


@pytest.mark.parametrize("program", PROGRAMS)
def test_every_form_of_archive(program, monkeypatch):
    # The data looks like the start of another member.
    x = np.frombuffer(b"PK\3\4" * 16, np.float32)
    model = parse("(float[16] x, float[16] z) => (y) { y = Sub(x, z) }")
    modelc.compile(model).save("echo.mcb")
    np.savez(streamed := Pipe(), x=x, z=-x)
    Path("streamed.npz").write_bytes(streamed.getvalue())
    np.savez_compressed("compressed.npz", x=x, z=-x)
    with zipfile.ZipFile("UPPER.NPZ", "w") as archive:
        for name, array in (("x.NPY", x), ("z.Npy", -x)):
            with archive.open(name, "w") as file:
                np.save(file, array)
    # As in a file of over 2 GiB, an offset moves to a Zip64 record, and then every size too.
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 220)
    np.savez("offset64.npz", x=x, z=-x)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    np.savez("zip64.npz", x=x, z=-x)
    assert b"PK\6\6" in Path("zip64.npz").read_bytes()

    for name in ("streamed.npz", "UPPER.NPZ", "offset64.npz", "zip64.npz", "compressed.npz"):
        got = read_back(name, program=program)
        if (name, program) == ("compressed.npz", "modelc-run-standalone"):
            assert "cannot read compressed archives" in got
        else:
            assert_close(got, 2 * x, tolerance=0)
    whole = Path("zip64.npz").read_bytes()
    for length in (2, 20, 40, 100, len(whole) // 2, len(whole) - 30):
        Path("cut.npz").write_bytes(whole[:length])
        assert read_back("cut.npz", program=program).startswith("error: cut.npz: ")


def test_a_changed_byte_in_an_archive_is_refused():
    np.savez("x.npz", x=np.float32([1, 2, 3]))
    whole = Path("x.npz").read_bytes()
    Path("x.npz").write_bytes(whole.replace(np.float32(2).tobytes(), np.float32(5).tobytes()))
    assert "corrupted" in echo("f4", [3], "x.npz")


def test_an_unnamed_array_is_the_only_input_or_output():
    model, x = parse("(float[2, 3] x) => (y) { y = Neg(x) }"), floats(2, 3)
    np.savez("in.npz", x)
    np.savez("out.npz", -x)
    Path("m.onnx").write_bytes(model.SerializeToString())
    flags = ["--self-check-data=in.npz", "--precision=auto", "--samples=in.npz"]
    assert command("compile", "m.onnx", "-o", "m.mcb", *flags).returncode == 0
    assert "y: agrees" in command("run", "m.mcb", "--input=in.npz", "--expect=out.npz").stdout

    modelc.compile(parse("(float[2, 3] x, float[2, 3] z) => (y) { y = Sub(x, z) }")).save(
        "echo.mcb"
    )
    assert "name the arrays" in read_back("in.npz")
    assert_close(read_back("x=in.npz", "z=out.npz"), 2 * x)


@pytest.mark.parametrize("program", PROGRAMS[:2])
def test_endings_in_upper_case(program):
    x = draw(4, 5)
    with open("X.NPY", "wb") as file:
        np.save(file, x)
    Path("X.PB").write_bytes(numpy_helper.from_array(x).SerializeToString())
    for ending in ("PNG", "BMP"):
        Path(f"X.{ending}").write_bytes(cv2.imencode(f".{ending.lower()}", x[..., ::-1])[1])
    compile_identity("u1", [4, 5, 3])
    for name in ("X.NPY", "X.PB", "X.PNG", "X.BMP"):
        assert_close(read_back(name, program=program), x)


def chunk(kind, data):
    return struct.pack(">I4s", len(data), kind) + data + struct.pack(">I", zlib.crc32(kind + data))


def make_exif(orientation, order, is_long=False):
    value = struct.pack(order + ("I" if is_long else "Hxx"), orientation)
    entry = struct.pack(f"{order}HHI", 0x112, 4 if is_long else 3, 1) + value
    mark = b"II" if order == "<" else b"MM"
    return mark + struct.pack(f"{order}HIH", 42, 8, 1) + entry + bytes(4)


def segment(payload):
    return b"\xff\xe1" + struct.pack(">H", len(payload) + 2) + payload


# From the EXIF standard's table of where the stored first row and first column belong.
UPRIGHT = {
    0: lambda x: x,
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x, -1),
    7: lambda x: np.rot90(x, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("ending", [".jpg", ".png"])
def test_exif_orientations(ending):
    plain = cv2.imencode(ending, draw(8, 24))[1].tobytes()
    stored = cv2.imdecode(np.frombuffer(plain, np.uint8), cv2.IMREAD_COLOR_RGB)
    compile_identity("u1", [1, "h", "w", 3])
    for orientation, turn in UPRIGHT.items():
        exif = make_exif(orientation, "<>"[orientation % 2], is_long=orientation == 7)
        if ending == ".jpg":
            # Editors put XMP in a segment of the same kind.
            xmp = segment(b"http://ns.adobe.com/xap/1.0/\0<x/>") * (orientation % 3 == 0)
            at, extra = 20, xmp + segment(b"Exif\0\0" + exif)
        else:
            # Before the pixels, or after them.
            at, extra = 33 if orientation % 3 else len(plain) - 12, chunk(b"eXIf", exif)
        Path("photo").write_bytes(plain[:at] + extra + plain[at:])
        if orientation in (2, 4, 5, 8):
            np.testing.assert_array_equal(cv2.imread("photo", cv2.IMREAD_COLOR_RGB), turn(stored))
        assert_close(np.squeeze(read_back("photo")), turn(stored), name=str(orientation))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_16_bit_png_keeps_every_bit(channels):
    x = np.random.default_rng(0).integers(1 << 16, size=(5, 7, channels), dtype=np.uint16)
    x[0, :3] = np.uint16([[0], [1], [65535]])
    cv2.imwrite("x.png", x[..., [2, 1, 0, 3][:channels]] if channels > 1 else x)
    assert_close(echo("f4", [5, 7, channels], "x.png"), np.float32(x / 65535), tolerance=1e-7)
    assert_close(echo("u2", [5, 7, channels], "x.png"), x)


def write_png(depth, colour_type, rows, *chunks, width=2, is_interlaced=False):
    header = struct.pack(">IIBBBBB", width, 1, depth, colour_type, 0, 0, is_interlaced)
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + bytes(row) for row in rows)))
    parts = [b"\x89PNG\r\n\x1a\n", chunk(b"IHDR", header), *chunks, pixels, chunk(b"IEND", b"")]
    Path("x.png").write_bytes(b"".join(parts))
    return "x.png"


def test_png_samples_are_taken_as_they_are():
    compile_identity("u1", [1, 1, 2, 4])

    def pixels(*arguments, **options):
        return read_back(write_png(*arguments, **options))[0, 0].tolist()

    grey = [[10, 10, 10, 255], [200, 200, 200, 255]]
    assert pixels(8, 0, [[10, 200]], chunk(b"gAMA", struct.pack(">I", 100_000))) == grey
    assert pixels(8, 0, [[10], [200]], is_interlaced=True) == grey
    assert pixels(8, 4, [[10, 0, 200, 7]]) == [[10, 10, 10, 0], [200, 200, 200, 7]]
    assert pixels(1, 0, [[0b01000000]]) == [[0, 0, 0, 255], [255] * 4]
    palette = chunk(b"PLTE", bytes([1, 2, 3, 4, 5, 6])), chunk(b"tRNS", b"\x09")
    assert pixels(4, 3, [[0x10]], *palette) == [[4, 5, 6, 255], [1, 2, 3, 9]]


def test_a_bmp_of_greys_and_one_that_is_not_supported():
    x = draw(5, 7)
    cv2.imwrite("grey.bmp", x[..., 0])
    assert_close(echo("u1", [5, 7], "grey.bmp"), x[..., 0])
    cv2.imwrite("alpha.bmp", np.dstack([x, x[..., 0]]))
    assert "save others as PNG" in read_back("alpha.bmp")
