#!/bin/sh
# Writes each shader's SPIR-V beside it. Those files are kept, so building needs no shader compiler.
set -eu
cd "$(dirname "$0")"
for shader in *.vert *.frag; do
  glslangValidator --quiet -V -g0 -x -o "$shader.inc" "$shader"
done
