// RUN: modelc-opt %s --graph-form-dispatches --graph-tile-routines --graph-choose-layouts \
// RUN:   --graph-choose-tilings --generate-tiles --lower-tiles --kernel-allocate-shared \
// RUN:   --kernel-place-barriers | FileCheck %s

// One loop takes several entries in each iteration, and another the rest.
// CHECK-LABEL: kernel.func @sparse_0
// CHECK-COUNT-2: scf.while
// CHECK: kernel.store
// The threads count, exchange their counts, and then write.
// CHECK-LABEL: kernel.func @compaction_1
// CHECK: kernel.barrier
// CHECK: kernel.store
!rows = tensor<4xi32>
func.func @sparse(%starts: !rows, %counts: !rows, %indices: tensor<9xi32>, %values: tensor<9xf32>,
                  %table: tensor<50x8xf32>) -> tensor<4x8xi32> {
  %y = graph.sparse_product %starts, %counts, %indices, %values, %table checked
      : (!rows, !rows, tensor<9xi32>, tensor<9xf32>, tensor<50x8xf32>) -> tensor<4x8xf32>
  %lists:3 = graph.compact %y
      : (tensor<4x8xf32>) -> (tensor<4x8xi32>, tensor<4x8xf32>, tensor<4x1xi32>)
  return %lists#0 : tensor<4x8xi32>
}
