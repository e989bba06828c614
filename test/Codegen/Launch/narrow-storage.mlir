// RUN: modelc-opt %s --split-input-file --narrow-storage | FileCheck %s

!t = tensor<64xf32>

// A thread that stores one element would share its word, so only @fours narrows. The model's output
// keeps its type, which takes a second copy of that kernel.
// CHECK: kernel.func @[[COPY:fours_.*]] workgroup
// CHECK-NEXT: !kernel.buffer<f32>, %{{.*}}: !kernel.buffer<f32>
// CHECK: kernel.func @fours workgroup
// CHECK-NEXT: !kernel.buffer<f16>, %{{.*}}: !kernel.buffer<f16>
// CHECK: graph.constant {graph.half_storage} : tensor<64xf16>
// CHECK: arith.truncf
// CHECK: kernel.launch @fours({{.*}} : (tensor<64xf16>) -> tensor<64xf16>
// CHECK: kernel.launch @ones({{.*}} : (tensor<64xf16>) -> tensor<64xf32>
// CHECK: kernel.launch @[[COPY]]({{.*}} : (tensor<64xf32>) -> tensor<64xf32>
kernel.func @fours workgroup 16 {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
  %i = kernel.thread_id
  %v = kernel.load %in[%i + 0] : !kernel.buffer<f32> -> f32
  kernel.store %v, %out[%i + 0] {alignment = 4} : f32 -> !kernel.buffer<f32>
  kernel.store %v, %out[%i + 1] {alignment = 4} : f32 -> !kernel.buffer<f32>
  kernel.store %v, %out[%i + 2] {alignment = 4} : f32 -> !kernel.buffer<f32>
  kernel.store %v, %out[%i + 3] {alignment = 4} : f32 -> !kernel.buffer<f32>
}
kernel.func @ones workgroup 64 {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
  %i = kernel.thread_id
  %v = kernel.load %in[%i + 0] : !kernel.buffer<f32> -> f32
  kernel.store %v, %out[%i + 0] : f32 -> !kernel.buffer<f32>
}
func.func @main() -> !t {
  %w = graph.constant {graph.half_storage} : !t {
    %bytes = graph.weight 0 : !t
    graph.yield %bytes : !t
  }
  %a = kernel.launch @fours(%w) workgroups <1> sizes <[]> cost <1> {graph.half_storage} : (!t) -> !t
  %b = kernel.launch @ones(%a) workgroups <1> sizes <[]> cost <1> {graph.half_storage} : (!t) -> !t
  %c = kernel.launch @fours(%b) workgroups <1> sizes <[]> cost <1> {graph.half_storage} : (!t) -> !t
  return %c : !t
}

// -----

!t = tensor<64xi32>

// Signed bytes need no mark. Their readers extend the sign again.
// CHECK-LABEL: kernel.func @reader
// CHECK: %[[BYTE:.*]] = kernel.load {{.*}} !kernel.buffer<i8>
// CHECK: %[[TOP:.*]] = arith.shli %[[BYTE]]
// CHECK: %[[VALUE:.*]] = arith.shrsi %[[TOP]]
// CHECK: kernel.store %[[VALUE]]
// CHECK: kernel.launch @writer() {{.*}} -> tensor<64xi8>
kernel.func @writer workgroup 16 {
^bb0(%out: !kernel.buffer<i32>):
  %i = kernel.thread_id
  %spare = arith.constant 24 : i32
  %v = arith.shrsi %i, %spare : i32
  kernel.store %v, %out[%i + 0] {alignment = 4} : i32 -> !kernel.buffer<i32>
  kernel.store %v, %out[%i + 1] {alignment = 4} : i32 -> !kernel.buffer<i32>
  kernel.store %v, %out[%i + 2] {alignment = 4} : i32 -> !kernel.buffer<i32>
  kernel.store %v, %out[%i + 3] {alignment = 4} : i32 -> !kernel.buffer<i32>
}
kernel.func @reader workgroup 64 {
^bb0(%in: !kernel.buffer<i32>, %out: !kernel.buffer<i32>):
  %i = kernel.thread_id
  %v = kernel.load %in[%i + 0] : !kernel.buffer<i32> -> i32
  kernel.store %v, %out[%i + 0] : i32 -> !kernel.buffer<i32>
}
func.func @main() -> !t {
  %a = kernel.launch @writer() workgroups <1> sizes <[]> cost <1> : () -> !t
  %b = kernel.launch @reader(%a) workgroups <1> sizes <[]> cost <1> : (!t) -> !t
  return %b : !t
}
