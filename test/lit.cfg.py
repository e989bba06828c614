"""The check-modelc target runs lit with this, and passes the folders as parameters."""

import importlib.util
import os
import shlex
import sys

import lit.formats

if not {"tools", "filecheck", "output"} <= lit_config.params.keys():
    lit_config.fatal("build the check-modelc target; LIT_FILTER=REGEX chooses tests")

config.name = "modelc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".onnxtxt", ".test"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params["output"]

folders = [lit_config.params["tools"], os.path.dirname(lit_config.params["filecheck"])]
config.environment["PATH"] = os.pathsep.join([*folders, config.environment["PATH"]])
config.environment["MODELC_VERIFY_EACH"] = "1"

# `%onnx TEXT MODEL` turns ONNX's text syntax into a model file.
if importlib.util.find_spec("onnx"):
    config.available_features.add("onnx")
    script = "import onnx, sys; onnx.save(onnx.load(sys.argv[1]), sys.argv[2])"
    config.substitutions.append(("%onnx", shlex.join([sys.executable, "-Wignore", "-c", script])))
    config.substitutions.append(("%python", shlex.quote(sys.executable)))
