// RUN: modelc-opt %s --split-input-file --convert-kernel-to-spirv | FileCheck %s

// CHECK: spirv.module @bound Logical GLSL450 requires #spirv.vce<v1.3, [Shader]
// CHECK-DAG: bind(0, 0)
// CHECK-DAG: bind(0, 1)
// CHECK: spirv.GL.Exp
// CHECK: spirv.Store "StorageBuffer"
// CHECK: "LocalSize", 64, 1, 1
kernel.func @bound workgroup 64 bindings [0, 1] {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
  %i = kernel.thread_id
  %x = kernel.load %in[%i + 0] : !kernel.buffer<f32> -> f32
  %y = math.exp %x : f32
  kernel.store %y, %out[%i + 0] : f32 -> !kernel.buffer<f32>
}

// -----

// CHECK: spirv.module @addressed PhysicalStorageBuffer64
// CHECK: spirv.Store "PhysicalStorageBuffer"
module attributes {base.target = #base.target<device_addresses = true>} {
  kernel.func @addressed workgroup 64 bindings [] {
  ^bb0(%out: !kernel.buffer<i32>):
    %i = kernel.thread_id
    kernel.store %i, %out[%i + 0] : i32 -> !kernel.buffer<i32>
  }
}
