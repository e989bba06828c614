"""The names of the models and engines, as options and as table headings."""

MODELS = {
    "product": "1024^3 product",
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "minilm": "MiniLM",
    "dinov2": "DINOv2",
    "whisper": "Whisper encoder",
    "distilgpt2": "DistilGPT-2",
    # modelc reads the same network from a file of this format.
    "mobilenetv2-tflite": "MobileNetV2, TFLite",
    "resnet18-caffe": "ResNet-18, Caffe",
}
ONNX_MODELS = [name for name in MODELS if "-" not in name]
DEFAULT_MODELS = ONNX_MODELS[:5] + [name for name in MODELS if "-" in name]

ENGINES = {
    "modelc": "modelc",
    "ncnn": "ncnn",
    "ort-webgpu": "ORT WebGPU",
    "iree": "IREE",
    "litert": "LiteRT GPU",
    "ort-cpu": "ORT on the CPU",
}
# Only the GPU kit has these, but for modelc itself.
MODELC_ENGINES = {"modelc": "modelc", "baseline": "Baseline"}
TORCH_ENGINES = {"torch": "PyTorch", "torch-graph": "CUDA graph", "torch-cpu": "PyTorch on the CPU"}
STARTUP_MODELS = ["resnet50"]
STARTUP_ENGINES = ["modelc", "ncnn"]
VULKAN_PEERS = ("ncnn", "ort-webgpu", "iree", "litert")

MASK_CASES = ["is-causal", "where", "triangle", "group-query"]
RANGE_CASES = ["matmul", "softmax", "norm", "cache", "layer"]
#: For each job of --growth, its smaller and its larger size.
GROWTH_SIZES = {
    "conv_transpose_stride": (2, 16),
    "overlap_add": (32, 320),
    "scatter_nd_add": (200, 2000),
    "unique": (1600, 16000),
    "sort": (3200, 32000),
    "label_encoder": (5000, 50000),
    "dft_symbolic": (400, 4000),
    "roi_align": (100, 1000),
    "unrolled_rnn": (10, 100),
    "slice_assignments": (20, 200),
    "experts": (4, 16),
    "symbolic_concat": (6, 60),
    "few_rows_kept": (10000, 100000),
}
KERNEL_TARGETS = "native,nvidia@native,adreno@native"


def can_read(engine: str, model: str) -> bool:
    return engine != "litert" or model.endswith("-tflite")
