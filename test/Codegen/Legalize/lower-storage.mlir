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
kernel.func @lanes workgroup 2 subgroup 2
    attributes {base.target = #base.target<subgroup_widths = [2], quirks = [simd]>} {
^bb0(%in: !kernel.buffer<f32>, %i: i32):
  %v = kernel.load %in[%i + 8] {lanes} : !kernel.buffer<f32> -> f32
}

// CHECK-LABEL: @halves_in_words
// CHECK: kernel.load %arg0[%{{.*}} + 4] {{.*}} !kernel.buffer<i32> -> vector<2xi32>
// CHECK-COUNT-2: kernel.unpack_halves
// CHECK-COUNT-2: kernel.pack_halves
// CHECK: kernel.store %{{.*}} + 2] {{.*}} vector<2xi32> -> !kernel.buffer<i32>
kernel.func @halves_in_words workgroup 64 {
^bb0(%in: !kernel.buffer<f16>, %out: !kernel.buffer<f16>, %i: i32):
  %v = kernel.load %in[%i + 8] {alignment = 4} : !kernel.buffer<f16> -> vector<4xf32>
  kernel.store %v, %out[%i + 4] {alignment = 4} : vector<4xf32> -> !kernel.buffer<f16>
}

// CHECK-LABEL: @half_of_a_word
// CHECK: kernel.store %{{.*}}, %arg0[%[[WORD:.*]] + 0] {atomic_and} : i32
// CHECK-NEXT: kernel.store %{{.*}}, %arg0[%[[WORD]] + 0] {atomic_or} : i32
kernel.func @half_of_a_word workgroup 64 {
^bb0(%out: !kernel.buffer<f16>, %i: i32):
  %v = arith.sitofp %i : i32 to f32
  kernel.store %v, %out[%i + 3] : f32 -> !kernel.buffer<f16>
}

// CHECK-LABEL: @halves_alone
// CHECK: %[[HALF:.*]] = kernel.load %arg0[%arg2 + 1] : !kernel.buffer<f16> -> f16
// CHECK: arith.extf %[[HALF]]
// CHECK: %[[NARROW:.*]] = arith.truncf
// CHECK: kernel.store %[[NARROW]], %arg1[%arg2 + 0] : f16
kernel.func @halves_alone workgroup 64
    attributes {base.target = #base.target<features = [float16, storage16]>} {
^bb0(%in: !kernel.buffer<f16>, %out: !kernel.buffer<f16>, %i: i32):
  %v = kernel.load %in[%i + 1] : !kernel.buffer<f16> -> f32
  kernel.store %v, %out[%i + 0] : f32 -> !kernel.buffer<f16>
}

// CHECK-LABEL: @bytes_stay_a_word
// CHECK: %[[WORD:.*]] = kernel.load %arg0[%{{.*}} + 2] {{.*}} -> i32
// CHECK: graph.dot %[[WORD]], %[[WORD]]
kernel.func @bytes_stay_a_word workgroup 64 {
^bb0(%in: !kernel.buffer<i8>, %i: i32):
  %v = kernel.load %in[%i + 8] {alignment = 4} : !kernel.buffer<i8> -> vector<4xi32>
  %a = vector.extract %v[0] : i32 from vector<4xi32>
  %b = vector.extract %v[1] : i32 from vector<4xi32>
  %c = vector.extract %v[2] : i32 from vector<4xi32>
  %d = vector.extract %v[3] : i32 from vector<4xi32>
  %word = graph.pack_bytes %a, %b, %c, %d
  %sum = graph.dot %word, %word
}

// Only what was not f16 before is rounded on its way to cooperative matrices.
// CHECK-LABEL: @staged_halves
// CHECK: %[[HALF:.*]] = arith.extf
// CHECK: %[[ROUNDED:.*]] = arith.select
// CHECK: kernel.stage [%[[HALF]], %[[HALF]], %[[HALF]], %[[ROUNDED]]]
kernel.func @staged_halves workgroup 64
    attributes {base.target = #base.target<features = [float16, storage16]>} {
^bb0(%narrow: !kernel.buffer<f16>, %wide: !kernel.buffer<f32>, %i: i32):
  %shared = kernel.shared 256 : !kernel.buffer<f16>
  %a = kernel.load %narrow[%i + 0] : !kernel.buffer<f16> -> f32
  %b = kernel.load %wide[%i + 0] : !kernel.buffer<f32> -> f32
  kernel.stage [%a, %a, %a, %b] to %shared[%i + 0] : f32, f32, f32, f32 -> !kernel.buffer<f16>
}
