// RUN: modelc-opt %s --pass-pipeline='builtin.module(kernel.func(kernel-choose-texel-buffers))' \
// RUN:   | FileCheck %s
// RUN: modelc-opt %s --pass-pipeline='builtin.module(kernel.func(kernel-choose-texel-buffers), convert-kernel-to-spirv)' \
// RUN:   | FileCheck %s --check-prefix=SPIRV

!floats = !kernel.buffer<f32>
module attributes {base.target = #base.target<features = [float16, storage16]>} {
  // Binding 2 is also read by the element, and 3 may not be a texel buffer.
  // CHECK: kernel.func @mixed {{.*}}kernel.texel_buffers = array<i64: 16, 8, 0, 0>
  // SPIRV: spirv.module @mixed {{.*}}SampledBuffer
  // SPIRV-COUNT-2: spirv.ImageFetch
  // SPIRV-NEXT: spirv.FConvert
  // SPIRV-NOT: spirv.ImageFetch
  kernel.func @mixed workgroup 64 bindings [0, 1, 2, 3]
      attributes {kernel.texel_buffers = array<i64: 1, 1, 1, 0>} {
  ^bb0(%a: !floats, %b: !kernel.buffer<f16>, %c: !floats, %d: !floats):
    %i = kernel.thread_id
    %0 = kernel.load %a[%i + 0] : !floats -> vector<4xf32>
    %1 = kernel.load %b[%i + 4] : !kernel.buffer<f16> -> vector<4xf16>
    %2 = kernel.load %c[%i + 0] : !floats -> vector<4xf32>
    %3 = kernel.load %c[%i + 7] : !floats -> f32
    %4 = kernel.load %d[%i + 0] : !floats -> vector<4xf32>
  }

  // CHECK: kernel.func @none
  // CHECK-NOT: kernel.texel_buffers
  kernel.func @none workgroup 64 bindings [0] attributes {kernel.texel_buffers = array<i64: 1>} {
  ^bb0(%a: !floats):
    %i = kernel.thread_id
    %0 = kernel.load %a[%i + 0] : !floats -> f32
  }
}
