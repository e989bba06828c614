// RUN: modelc-opt %s --lower-tiles --cse | FileCheck %s

!lanes = !tile.tile<1x4xf32, #tile.threads<<[4, 1] -> [0, d0]> vector 1>>
!rows = !tile.tile<2x1xf32, #tile.threads<<[4, 2] -> [d1, 0]> vector 1>>
!block = !tile.tile<2x4xf32, #tile.threads<<[4, 2] -> [d1, d0]> vector 1>>
!fours = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!columns = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d1, d0]> vector 1>>
!staged = !tile.tile<4x4xf32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 1>>
!x = tensor<4x10xf32>

// The last tile hangs over the edge. Its load needs no guard, and its store has one.
// CHECK-LABEL: kernel.func @clamped workgroup 4
// CHECK: arith.min
// CHECK: %[[V:.*]] = kernel.load %arg0[%{{.*}} + 0] :
// CHECK: scf.if
// CHECK: kernel.store %[[V]], %arg1
tile.func @clamped tiles <3> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %id = tile.id
  %column = tile.index (%id) <[3] -> [4*d0, 9]>
  %v = tile.read %x (%column) <[9] -> [0, d0]> exact, clamp : !x -> !lanes
  tile.write %v to 0 (%column) <[9] -> [0, d0]> exact, clamp at <[1, 10] -> [d1]> : !lanes
}

// CHECK-LABEL: @zero_beyond_the_edge
// CHECK: kernel.load %arg0[%{{.*}} + 8] if
tile.func @zero_beyond_the_edge tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %v = tile.read %x () <[] -> [0, 8]> exact, zero : !x -> !lanes
  tile.write %v to 0 () <[] -> [0, 0]> exact, exact at <[1, 4] -> [d1]> : !lanes
}

// CHECK-LABEL: @outer_product
// CHECK: %[[ZERO:.*]] = arith.constant 0.0
// CHECK: %[[B:.*]] = kernel.load %arg0[%{{.*}} + 30]
// CHECK: %[[A0:.*]] = kernel.load %arg0[%{{.*}} + 0]
// CHECK: %[[A1:.*]] = kernel.load %arg0[%{{.*}} + 10]
// CHECK: math.fma %[[A0]], %[[B]], %[[ZERO]]
// CHECK: math.fma %[[A1]], %[[B]], %[[ZERO]]
tile.func @outer_product tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %zeros = tile.splat 0.0 : f32 -> !block
  %a = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !rows
  %b = tile.read %x () <[] -> [3, 0]> exact, exact : !x -> !lanes
  %c = tile.dot %a, %b, %zeros : !rows, !lanes, !block
  tile.write %c to 0 () <[] -> [0, 0]> exact, exact at <[2, 4] -> [4*d0 + d1]> : !block
}

// The mask is known to keep the first row, and depends on the lane in the second.
// CHECK-LABEL: @masked_broadcast
// CHECK: %[[FIRST:.*]] = arith.subf
// CHECK: %[[SECOND:.*]] = arith.subf
// CHECK: %[[MASKED:.*]] = arith.select %{{.*}}, %[[SECOND]]
// CHECK: kernel.store %[[FIRST]]
// CHECK: kernel.store %[[MASKED]]
tile.func @masked_broadcast tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %a = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !rows
  %b = tile.read %x () <[] -> [3, 0]> exact, exact : !x -> !lanes
  %c = tile.map %a, %b : (!rows, !lanes) -> !block {
  ^bb0(%p: f32, %q: f32):
    %difference = arith.subf %p, %q : f32
    tile.yield %difference : f32
  }
  %d = tile.where () <[2, 4] -> [d1 - d0]> %c, %b : !block, !lanes -> !block
  tile.write %d to 0 () <[] -> [0, 0]> exact, exact at <[2, 4] -> [4*d0 + d1]> : !block
}

// CHECK-LABEL: @transpose
// CHECK: %[[SHARED:.*]] = kernel.shared 16
// CHECK: kernel.stage {{.*}} to %[[SHARED]]
// CHECK-COUNT-4: kernel.fetch %[[SHARED]]
tile.func @transpose tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %a = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !fours
  %s = tile.convert %a : !fours -> !staged
  %b = tile.convert %s : !staged -> !columns
  tile.write %b to 0 () <[] -> [0, 0]> exact, exact at <[4, 4] -> [d0 + 4*d1]> : !columns
}

// CHECK-LABEL: @unrolled
// CHECK: scf.for {{.*}} iter_args
// CHECK-COUNT-2: arith.addf
// CHECK-NEXT: scf.yield
tile.func @unrolled tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %zeros = tile.splat 0.0 : f32 -> !lanes
  %sums = tile.loop () <[] -> [4]> unroll 2 (%zeros) : (!lanes) -> !lanes {
  ^bb0(%row: index, %acc: !lanes):
    %v = tile.read %x (%row) <[4] -> [d0, 0]> exact, exact : !x -> !lanes
    %next = tile.reduce %v from %acc axis 0 : (!lanes, !lanes) -> !lanes {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      tile.yield %sum : f32
    }
    tile.yield %next : !lanes
  }
  tile.write %sums to 0 () <[] -> [0, 0]> exact, exact at <[1, 4] -> [d1]> : !lanes
}

// Signed bytes are widened as they are loaded.
// CHECK-LABEL: @narrow_storage
// CHECK-NEXT: !kernel.buffer<i8>, %{{.*}}: !kernel.buffer<i32>
// CHECK: %[[BYTE:.*]] = kernel.load
// CHECK: %[[TOP:.*]] = arith.shli %[[BYTE]]
// CHECK: %[[VALUE:.*]] = arith.shrsi %[[TOP]]
// CHECK: kernel.store %[[VALUE]]
!words = !tile.tile<1x4xi32, #tile.threads<<[4, 1] -> [0, d0]> vector 1>>
tile.func @narrow_storage tiles <1> workgroup 4 team 4 parts 1 storage [si8, i32] {
^bb0(%x: tensor<1x4xi32>):
  %v = tile.read %x () <[] -> [0, 0]> exact, exact : tensor<1x4xi32> -> !words
  tile.write %v to 0 () <[] -> [0, 0]> exact, exact at <[1, 4] -> [d1]> : !words
}

// CHECK-LABEL: @index_from_data
// CHECK: %[[ROW:.*]] = kernel.load %arg1
// CHECK: arith.muli %[[ROW]]
// CHECK: kernel.load %arg0
!word = !tile.tile<1x1xi32, #tile.threads<<[4, 1] -> [0, 0]> vector 1>>
tile.func @index_from_data tiles <1> workgroup 4 team 4 parts 1 storage [f32, i32, f32] {
^bb0(%x: !x, %rows: tensor<1x1xi32>):
  %word = tile.read %rows () <[] -> [0, 0]> exact, exact : tensor<1x1xi32> -> !word
  %row = tile.extract %word below <4> : !word
  %v = tile.read %x (%row) <[4] -> [d0, 0]> exact, exact : !x -> !lanes
  tile.write %v to 0 () <[] -> [0, 0]> exact, exact at <[1, 4] -> [d1]> : !lanes
}

// The third row starts at the buffer's third vector.
// CHECK-LABEL: @sliced
// CHECK: %[[SHARED:.*]] = kernel.shared
// CHECK-NOT: kernel.shared
// CHECK: kernel.fetch %[[SHARED]][%{{.*}} + 2]
!line = !tile.tile<1x4xf32, #tile.shared<<[1, 4] -> [d1]> copies 1>>
tile.func @sliced tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %all = tile.read %x () <[] -> [0, 0]> exact, exact : !x -> !fours
  %staged = tile.convert %all : !fours -> !staged
  %third = tile.slice %staged () <[] -> [2, 0]> : !staged -> !line
  %v = tile.convert %third : !line -> !lanes
  tile.write %v to 0 () <[] -> [0, 0]> exact, exact at <[1, 4] -> [d1]> : !lanes
}
