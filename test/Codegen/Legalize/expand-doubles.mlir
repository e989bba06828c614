// RUN: modelc-opt %s --kernel-lower-storage --kernel-expand-arithmetic --kernel-emulate-int64 \
// RUN:   | FileCheck %s --implicit-check-not=math.exp --implicit-check-not=': i64'

// An f64 is two words in memory, and needs neither a 64-bit integer nor the driver's exp.
// CHECK-LABEL: @exp
// CHECK-COUNT-2: kernel.load {{.*}} -> i32
// CHECK: vector.bitcast {{.*}} : vector<2xi32> to vector<1xf64>
// CHECK: math.fma {{.*}} : f64
// CHECK-COUNT-2: kernel.store {{.*}} : i32
kernel.func @exp workgroup 1 {
^bb0(%in: !kernel.buffer<f64>, %out: !kernel.buffer<f64>, %i: i32):
  %x = kernel.load %in[%i + 0] : !kernel.buffer<f64> -> f64
  %y = math.exp %x : f64
  kernel.store %y, %out[%i + 0] : f64 -> !kernel.buffer<f64>
}
