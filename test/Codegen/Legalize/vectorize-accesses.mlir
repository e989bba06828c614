// RUN: modelc-opt %s --kernel-vectorize-accesses | FileCheck %s

!floats = !kernel.buffer<f32>

// CHECK-LABEL: @aligned
// CHECK: kernel.load %arg0[%arg2 + 4] {{.*}} -> vector<4xf32>
// CHECK-NOT: kernel.load
// CHECK: kernel.store %{{.*}}, %arg1[%arg2 + 0] {{.*}} : vector<4xf32>
// CHECK-NOT: kernel.store
kernel.func @aligned workgroup 64 {
^bb0(%in: !floats, %out: !floats, %i: i32):
  %0 = kernel.load %in[%i + 4] {alignment = 4} : !floats -> f32
  %1 = kernel.load %in[%i + 5] {alignment = 4} : !floats -> f32
  %2 = kernel.load %in[%i + 6] {alignment = 4} : !floats -> f32
  %3 = kernel.load %in[%i + 7] {alignment = 4} : !floats -> f32
  kernel.store %0, %out[%i + 3] {alignment = 4} : f32 -> !floats
  kernel.store %1, %out[%i + 2] {alignment = 4} : f32 -> !floats
  kernel.store %2, %out[%i + 1] {alignment = 4} : f32 -> !floats
  kernel.store %3, %out[%i + 0] {alignment = 4} : f32 -> !floats
}

// The loads straddle two vectors, and nothing is known of the stores' index.
// CHECK-LABEL: @not_aligned
// CHECK-NOT: vector<
kernel.func @not_aligned workgroup 64 {
^bb0(%in: !floats, %out: !floats, %i: i32, %j: i32):
  %0 = kernel.load %in[%i + 1] {alignment = 4} : !floats -> f32
  %1 = kernel.load %in[%i + 2] {alignment = 4} : !floats -> f32
  %2 = kernel.load %in[%i + 3] {alignment = 4} : !floats -> f32
  %3 = kernel.load %in[%i + 4] {alignment = 4} : !floats -> f32
  kernel.store %0, %out[%j + 0] : f32 -> !floats
  kernel.store %1, %out[%j + 1] : f32 -> !floats
  kernel.store %2, %out[%j + 2] : f32 -> !floats
  kernel.store %3, %out[%j + 3] : f32 -> !floats
}
