// RUN: modelc-opt %s | modelc-opt | FileCheck %s

// CHECK-LABEL: kernel.func @sum workgroup 64 bindings [0, 1]
kernel.func @sum workgroup 64 bindings [0, 1] {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>, %count: i32):
  // CHECK: %[[I:.*]] = kernel.thread_id
  %i = kernel.thread_id
  // CHECK: kernel.shared 64 slot 0 : !kernel.buffer<f32>
  %shared = kernel.shared 64 slot 0 : !kernel.buffer<f32>
  %inside = arith.cmpi slt, %i, %count : i32
  // CHECK: %[[V:.*]] = kernel.load %arg0[%[[I]] + 8] if %{{.*}} : !kernel.buffer<f32> -> f32
  %v = kernel.load %in[%i + 8] if %inside : !kernel.buffer<f32> -> f32
  // CHECK: %[[TOTAL:.*]] = kernel.subgroup_sum %[[V]] : f32
  %total = kernel.subgroup_sum %v : f32
  // CHECK: kernel.barrier
  kernel.barrier
  // CHECK: kernel.store %[[TOTAL]], %arg1[%[[I]] + 0] : f32 -> !kernel.buffer<f32>
  kernel.store %total, %out[%i + 0] : f32 -> !kernel.buffer<f32>
}

func.func @main(%x: tensor<8xf32>) {
  // CHECK: kernel.launch @sum(%arg0) workgroups <1> sizes {{.*}} cost <8>
  %y = kernel.launch @sum(%x) workgroups <1> sizes <[8]> cost <8> : (tensor<8xf32>) -> tensor<8xf32>
  return
}
