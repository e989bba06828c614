// RUN: modelc-opt %s | modelc-opt | FileCheck %s

// CHECK-DAG: #threads = #tile.threads<<[8, 8] -> [d0, d1]> vector 4>
// CHECK-DAG: #shared = #tile.shared<<[8, 8] -> [12*d0 + d1]> copies 2>
// CHECK-DAG: #matrix = #tile.matrix<<f16, f32, 8, 8, 8, lanes 8> 1 by 1>
!rows = !tile.tile<8x8xf32, #tile.threads<<[8, 8] -> [d0, d1]> vector 4>>
!totals = !tile.tile<8x1xf32, #tile.threads<<[8, 1] -> [d0, 0]> vector 1>>
!staged = !tile.tile<8x8xf16, #tile.shared<<[8, 8] -> [12*d0 + d1]> copies 2>>
!acc = !tile.tile<8x8xf32, #tile.matrix<<f16, f32, 8, 8, 8, lanes 8> 1 by 1>>
!x = tensor<30x32xf32>

// CHECK-LABEL: tile.func @matrices tiles <4> workgroup 8 team 8 parts 1 storage [f16, f32]
tile.func @matrices tiles <4> workgroup 8 team 8 parts 1 storage [f16, f32] {
^bb0(%x: !x):
  // CHECK: %[[ID:.*]] = tile.id
  %id = tile.id
  // CHECK: %[[ROW:.*]] = tile.index (%[[ID]]) <[4] -> [8*d0, 25]>
  %row = tile.index (%id) <[4] -> [8*d0, 25]>
  // CHECK: %[[ZEROS:.*]] = tile.splat 0.0{{.*}} -> !tile.tile<8x8xf32, #matrix>
  %zeros = tile.splat 0.0 : f32 -> !acc
  // CHECK: tile.loop () <[] -> [4]> unroll 2 prefetch (%[[ZEROS]])
  %sums = tile.loop () <[] -> [4]> unroll 2 prefetch (%zeros) : (!acc) -> !acc {
  ^bb0(%k: index, %before: !acc):
    // CHECK: %[[A:.*]] = tile.read %arg0 (%[[ROW]], %{{.*}}) <[25, 4] -> [d0, 8*d1]> clamp, exact
    %a = tile.read %x (%row, %k) <[25, 4] -> [d0, 8*d1]> clamp, exact : !x -> !rows
    // CHECK: %[[S:.*]] = tile.convert %[[A]] : {{.*}} -> !tile.tile<8x8xf16, #shared>
    %s = tile.convert %a : !rows -> !staged
    // CHECK: %[[AFTER:.*]] = tile.dot %[[S]], %[[S]]
    %after = tile.dot %s, %s, %before : !staged, !staged, !acc
    // CHECK: tile.yield %[[AFTER]]
    tile.yield %after : !acc
  }
  %y = tile.convert %sums : !acc -> !rows
  // CHECK: tile.write %{{.*}} to 0 (%[[ROW]]) <[25] -> [d0, 0]> clamp, exact at <[30, 8] -> [8*d0 + d1]>
  tile.write %y to 0 (%row) <[25] -> [d0, 0]> clamp, exact at <[30, 8] -> [8*d0 + d1]> : !rows
}

// CHECK-LABEL: tile.func @parts
tile.func @parts tiles <1> workgroup 32 team 8 parts 4 storage [f32, f32] {
^bb0(%x: !x):
  // CHECK: tile.part
  %part = tile.part
  %a = tile.read %x (%part) <[4] -> [0, 8*d0]> exact, exact : !x -> !rows
  // CHECK: %[[OWN:.*]] = tile.reduce %{{.*}} axis 1
  %own = tile.reduce %a axis 1 : (!rows) -> !totals {
  ^bb0(%p: f32, %q: f32):
    tile.yield %p : f32
  }
  // CHECK: %[[ALL:.*]] = tile.combine first %[[OWN]]
  %all = tile.combine first %own : (!totals) -> !totals {
  ^bb0(%p: f32, %q: f32):
    tile.yield %q : f32
  }
  // CHECK: %[[B:.*]] = tile.map %{{.*}}, %[[ALL]]
  %b = tile.map %a, %all : (!rows, !totals) -> !rows {
  ^bb0(%p: f32, %q: f32):
    tile.yield %q : f32
  }
  // CHECK: tile.where () {{.*}} -> [d0 - d1]> %[[B]], %[[ALL]]
  %c = tile.where () <[8, 8] -> [d0 - d1]> %b, %all : !rows, !totals -> !rows
}

// CHECK-LABEL: tile.func @routine
tile.func @routine tiles <30> workgroup 8 team 8 parts 1 storage [f32, i32, f32, i32] {
^bb0(%x: !x):
  %lists:3 = graph.compact %x : (!x) -> (tensor<30x32xi32>, !x, tensor<30x1xi32>)
  // CHECK: tile.routine %positions, %values, %counts
  tile.routine %lists#0, %lists#1, %lists#2 : tensor<30x32xi32>, !x, tensor<30x1xi32>
}
