// RUN: modelc-opt %s --split-input-file --share-kernels --cse --mlir-print-local-scope | FileCheck %s

// Two offsets that move together take one parameter, which counts in units of the alignment. The
// float takes another.
// CHECK-LABEL: kernel.func @first
// CHECK-NEXT: %arg2: i32, %arg3: i32):
// CHECK: %[[SCALE:.*]] = arith.bitcast %arg3
// CHECK: %[[SUM:.*]] = arith.addi %{{.*}}, %arg2
// CHECK: %[[AT:.*]] = arith.muli %[[SUM]], %c4
// CHECK: kernel.load %arg0[%[[AT]] + 8] {alignment = 4
// CHECK: kernel.load %arg0[%[[AT]] + 9] {alignment = 4
// CHECK: arith.mulf %{{.*}}, %[[SCALE]]
// CHECK-NOT: kernel.func
// CHECK: kernel.launch @first({{.*}} sizes <[3, 1065353216]>
// CHECK: kernel.launch @first({{.*}} sizes <[0, -1073741824]>
!b = !kernel.buffer<f32>
!t = tensor<64xf32>
kernel.func @first workgroup 1 {
^bb0(%in: !b, %out: !b):
  %id = kernel.workgroup_id
  %four = arith.constant 4 : i32
  %i = arith.muli %id, %four : i32
  %a = kernel.load %in[%i + 20] {alignment = 4} : !b -> f32
  %b = kernel.load %in[%i + 21] {alignment = 4} : !b -> f32
  %scale = arith.constant 1.0 : f32
  %sum = arith.addf %a, %b : f32
  %y = arith.mulf %sum, %scale : f32
  kernel.store %y, %out[%id + 0] : f32 -> !b
}
kernel.func @second workgroup 1 {
^bb0(%in: !b, %out: !b):
  %id = kernel.workgroup_id
  %four = arith.constant 4 : i32
  %i = arith.muli %id, %four : i32
  %a = kernel.load %in[%i + 8] {alignment = 4} : !b -> f32
  %b = kernel.load %in[%i + 9] {alignment = 4} : !b -> f32
  %scale = arith.constant -2.0 : f32
  %sum = arith.addf %a, %b : f32
  %y = arith.mulf %sum, %scale : f32
  kernel.store %y, %out[%id + 0] : f32 -> !b
}
func.func @offsets(%x: !t) -> !t {
  %a = kernel.launch @first(%x) workgroups <8> sizes <[]> cost <8> : (!t) -> !t
  %b = kernel.launch @second(%a) workgroups <8> sizes <[]> cost <8> : (!t) -> !t
  return %b : !t
}

// -----

// A kernel with much work keeps its strides.
// CHECK-LABEL: kernel.func @narrow
// CHECK: kernel.func @wide
// CHECK: kernel.launch @narrow({{.*}} sizes <[]>
// CHECK: kernel.launch @wide({{.*}} sizes <[]>
!b = !kernel.buffer<i32>
!t = tensor<64xi32>
kernel.func @narrow workgroup 1 {
^bb0(%out: !b):
  %id = kernel.workgroup_id
  %stride = arith.constant 3 : i32
  %i = arith.muli %id, %stride : i32
  kernel.store %id, %out[%i + 0] : i32 -> !b
}
kernel.func @wide workgroup 1 {
^bb0(%out: !b):
  %id = kernel.workgroup_id
  %stride = arith.constant 5 : i32
  %i = arith.muli %id, %stride : i32
  kernel.store %id, %out[%i + 0] : i32 -> !b
}
func.func @strides() -> (!t, !t) {
  %a = kernel.launch @narrow() workgroups <8> sizes <[]> cost <9000000> : () -> !t
  %b = kernel.launch @wide() workgroups <8> sizes <[]> cost <9000000> : () -> !t
  return %a, %b : !t, !t
}
