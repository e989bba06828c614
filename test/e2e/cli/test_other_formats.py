"""A framework's own files are refused with the way to export them."""

import io
import pickle
import zipfile

import pytest

import modelc


def archive(member):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr(member, "content")
    return content.getvalue()


FILES = {
    "checkpoint": (archive("model/data.pkl"), "torch.onnx.export"),
    "pickle": (pickle.dumps({}, protocol=2), "torch.onnx.export"),
    "safetensors": (b'\x08\0\0\0\0\0\0\0{"a":{}}', "torch.onnx.export"),
    "keras": (archive("model.weights.h5"), "from_keras_model"),
    "hdf5": (b"\x89HDF\r\n\x1a\n\0\0", "from_keras_model"),
    "saved_model": (b"\x08\x01\x12\x09\x0a\x07\x22\x05serve", "from_saved_model"),
    "frozen": (b"\x0a\x10\x0a\x01x\x12\x0bPlaceholder", "from_frozen_graph"),
    "gguf": (b"GGUF\3\0\0\0", "(?s)GGUF file.*optimum-cli"),
    "ort": (b"\x14\0\0\0ORTM\0\0", r"(?s)\.ort format.*\.onnx file"),
    "stablehlo": (b"module @f {\r\n  %0 = stablehlo.add %a, %a", "(?s)StableHLO.*TFLite"),
    "bytecode": (b"ML\xefR\x0dStableHLO_v1.9.0", "StableHLO"),
    "task": (archive("face_detector.tflite"), "unzip it"),
}


@pytest.mark.parametrize("name", FILES)
def test_file(name, tmp_path):
    content, advice = FILES[name]
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(modelc.CompileError, match=advice):
        modelc.compile(tmp_path / "model")


def test_saved_model_folder(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(FILES["saved_model"][0])
    with pytest.raises(modelc.CompileError, match="from_saved_model"):
        modelc.compile(tmp_path)
