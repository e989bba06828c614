// RUN: modelc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{needs a workgroup of whole teams and parts}}
tile.func @f tiles <1> workgroup 8 team 4 parts 3 storage [f32] {
  %id = tile.id
}

// -----

// expected-error @+1 {{must keep each aligned four columns, or four rows, together}}
#scattered = #tile.shared<<[4, 4] -> [2*d0 + 8*d1]> copies 1>

// -----

!rows = !tile.tile<4x4xi32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!staged = !tile.tile<4x4xi32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 1>>
!acc = !tile.tile<4x4xi32, #tile.matrix<<i8, i32, 4, 4, 16, lanes 4> 1 by 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [i32, i32] {
  %rows = tile.splat 0 : i32 -> !rows
  %zeros = tile.splat 0 : i32 -> !acc
  %a = tile.convert %rows : !rows -> !staged
  // expected-error @+1 {{but a column-major right operand of bytes}}
  %b = tile.dot %a, %a, %zeros {packed} : !staged, !staged, !acc
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
tile.func @f tiles <1> workgroup 8 team 8 parts 1 storage [f32, f32] {
  // expected-error @+1 {{has a layout that is not for its function's team}}
  %a = tile.splat 0.0 : f32 -> !rows
}

// -----

tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  // expected-error @+1 {{needs a map from 0 indices to 2 values}}
  %i = tile.index () <[4] -> [d0, 4]>
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: tensor<4x4xf32>):
  // expected-error @+1 {{needs a map from 0 indices to 2 values}}
  %a = tile.read %x () <[] -> [0]> exact, exact : tensor<4x4xf32> -> !rows
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  // expected-error @+1 {{names no result of its function}}
  tile.write %rows to 2 () <[] -> [0, 0]> exact, exact at <[4, 4] -> [4*d0 + d1]> : !rows
}

// -----

tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: tensor<4x4xf32>):
  // expected-error @+1 {{needs all the results of an op that stores them itself}}
  tile.routine %x : tensor<4x4xf32>
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!columns = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d1, d0]> vector 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  // expected-error @+1 {{must go from registers to shared memory, or else to registers}}
  %a = tile.convert %rows : !rows -> !columns
}

// -----

!columns = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d1, d0]> vector 1>>
!staged = !tile.tile<4x4xf32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %columns = tile.splat 0.0 : f32 -> !columns
  // expected-error @+1 {{needs threads that hold aligned fours of columns}}
  %a = tile.convert %columns : !columns -> !staged
}

// -----

!acc = !tile.tile<4x4xf32, #tile.matrix<<f16, f32, 4, 4, 4, lanes 4> 1 by 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  // expected-error @+1 {{can fill matrices only with zero}}
  %a = tile.splat 1.0 : f32 -> !acc
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!columns = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d1, d0]> vector 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  %columns = tile.splat 0.0 : f32 -> !columns
  // expected-error @+1 {{needs elements that other threads hold}}
  %a = tile.map %rows, %columns : (!rows, !columns) -> !rows {
  ^bb0(%p: f32, %q: f32):
    tile.yield %p : f32
  }
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  // expected-error @+1 {{needs a map from its indices, a row and a column}}
  %a = tile.where () <[4] -> [d0]> %rows, %rows : !rows, !rows -> !rows
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  // expected-error @+1 {{needs elements that other threads hold}}
  %a = tile.dot %rows, %rows, %rows : !rows, !rows, !rows
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!totals = !tile.tile<4x1xf32, #tile.threads<<[4, 1] -> [d0, 0]> vector 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  %totals = tile.splat 0.0 : f32 -> !totals
  // expected-error @+1 {{has shapes that do not multiply}}
  %a = tile.dot %totals, %rows, %rows : !totals, !rows, !rows
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!acc = !tile.tile<4x4xf32, #tile.matrix<<f16, f32, 4, 4, 4, lanes 4> 1 by 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  %acc = tile.splat 0.0 : f32 -> !acc
  // expected-error @+1 {{has types that no instruction multiplies}}
  %a = tile.dot %rows, %rows, %acc : !rows, !rows, !acc
}

// -----

!columns = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d1, d0]> vector 1>>
!totals = !tile.tile<4x1xf32, #tile.threads<<[4, 1] -> [d0, 0]> vector 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %columns = tile.splat 0.0 : f32 -> !columns
  // expected-error @+1 {{the threads that hold a run also hold its result}}
  %a = tile.reduce %columns axis 1 : (!columns) -> !totals {
  ^bb0(%p: f32, %q: f32):
    tile.yield %p : f32
  }
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!staged = !tile.tile<4x4xf32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  // expected-error @+1 {{leaves only the first team}}
  %a = tile.combine first %rows : (!rows) -> !rows {
  ^bb0(%p: f32, %q: f32):
    tile.yield %p : f32
  }
  %b = tile.convert %a : !rows -> !staged
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!staged = !tile.tile<4x4xf32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 1>>
tile.func @f tiles <4> workgroup 8 team 4 parts 1 storage [f32, f32] {
  %rows = tile.splat 0.0 : f32 -> !rows
  %id = tile.id
  // expected-error @+1 {{all teams need the same count}}
  tile.loop (%id) <[4] -> [d0]> unroll 1 () : () -> () {
  ^bb0(%i: index):
    %a = tile.convert %rows : !rows -> !staged
    tile.yield
  }
}

// -----

!rows = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!staged = !tile.tile<4x4xf32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 1>>
!half = !tile.tile<2x4xf32, #tile.shared<<[2, 4] -> [4*d0 + d1]> copies 1>>
tile.func @f tiles <1> workgroup 4 team 4 parts 1 storage [f32] {
  %a = tile.splat 0.0 : f32 -> !rows
  %b = tile.convert %a : !rows -> !staged
  // expected-error @+1 {{must lie inside its source}}
  %c = tile.slice %b () <[] -> [3, 0]> : !staged -> !half
}
