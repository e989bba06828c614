// RUN: modelc-opt %s --kernel-lower-storage | FileCheck %s

// CHECK-LABEL: @bytes
// CHECK: %[[WORD:.*]] = kernel.load {{.*}} : !kernel.buffer<i32> -> i32
// CHECK: arith.shrui %[[WORD]]
// CHECK: arith.andi %{{.*}}, %c255
kernel.func @bytes workgroup 64 {
^bb0(%in: !kernel.buffer<i8>, %i: i32):
  %v = kernel.load %in[%i + 0] : !kernel.buffer<i8> -> i32
}

// CHECK-LABEL: @two_words
// CHECK: kernel.load %arg0[%{{.*}} + 6] : !kernel.buffer<i32>
// CHECK: kernel.load %arg0[%{{.*}} + 7] : !kernel.buffer<i32>
// CHECK: kernel.store %{{.*}} + 2] : i32
// CHECK: kernel.store %{{.*}} + 3] : i32
kernel.func @two_words workgroup 64 {
^bb0(%in: !kernel.buffer<i64>, %out: !kernel.buffer<i64>, %i: i32):
  %v = kernel.load %in[%i + 3] : !kernel.buffer<i64> -> i64
  kernel.store %v, %out[%i + 1] : i64 -> !kernel.buffer<i64>
}

// A load that is masked off reads a safe index, and gives zero.
// CHECK-LABEL: @masked
// CHECK: %[[MASK:.*]] = arith.cmpi
// CHECK: %[[SAFE:.*]] = arith.select %[[MASK]]
// CHECK: %[[V:.*]] = kernel.load %arg0[%[[SAFE]] + 0] :
// CHECK: arith.select %[[MASK]], %[[V]]
kernel.func @masked workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %i: i32, %count: i32):
  %inside = arith.cmpi ult, %i, %count : i32
  %v = kernel.load %in[%i + 0] if %inside : !kernel.buffer<f32> -> f32
}

// CHECK-LABEL: @lanes
// CHECK: kernel.lane_id
// CHECK: %[[FIRST:.*]] = kernel.load %arg0[%arg1 + 8] :
// CHECK: %[[SECOND:.*]] = kernel.load %arg0[%arg1 + 9] :
// CHECK: arith.select %{{.*}}, %[[SECOND]], %[[FIRST]]
kernel.func @lanes workgroup 2 attributes {base.target = #base.target<subgroup_size = 2>} {
^bb0(%in: !kernel.buffer<f32>, %i: i32):
  %v = kernel.load %in[%i + 8] {lanes} : !kernel.buffer<f32> -> f32
}
