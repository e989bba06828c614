# Zig has the headers and the library stubs of macOS, so it can link for that system here.
name: modelc-zig
channels:
  - conda-forge
dependencies:
  - zig=0.15
