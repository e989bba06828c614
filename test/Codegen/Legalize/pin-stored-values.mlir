// RUN: modelc-opt %s --split-input-file --pass-pipeline='builtin.module(kernel.func(kernel-pin-stored-values))' | FileCheck %s

// CHECK-LABEL: @pinned
// CHECK: %[[SUM:.*]] = arith.addf
// CHECK: %[[PRODUCT:.*]] = arith.mulf
// CHECK: arith.ori
// CHECK: %[[FIRST:.*]] = arith.select %{{.*}}, %{{.*}}, %[[SUM]]
// CHECK: kernel.store %[[FIRST]]
// CHECK: kernel.store %[[PRODUCT]]
module attributes {base.target = #base.target<subgroup_widths = [4], quirks = [simd]>} {
  kernel.func @pinned workgroup 4 {
  ^bb0(%out: !kernel.buffer<f32>, %at: i32):
    %x = arith.sitofp %at : i32 to f32
    %sum = arith.addf %x, %x : f32
    %product = arith.mulf %x, %x : f32
    kernel.store %sum, %out[%at + 0] : f32 -> !kernel.buffer<f32>
    kernel.store %product, %out[%at + 1] : f32 -> !kernel.buffer<f32>
  }
}

// -----

// CHECK-LABEL: @on_a_gpu
// CHECK-NOT: arith.select
kernel.func @on_a_gpu workgroup 4 {
^bb0(%out: !kernel.buffer<f32>, %at: i32):
  %x = arith.sitofp %at : i32 to f32
  %sum = arith.addf %x, %x : f32
  kernel.store %x, %out[%at + 0] : f32 -> !kernel.buffer<f32>
  kernel.store %sum, %out[%at + 1] : f32 -> !kernel.buffer<f32>
}
