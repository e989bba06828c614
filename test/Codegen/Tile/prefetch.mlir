// RUN: modelc-opt %s --tile-prefetch | FileCheck %s

!loaded = !tile.tile<4x4xf32, #tile.threads<<[4, 4] -> [d0, d1]> vector 4>>
!staged = !tile.tile<4x4xf32, #tile.shared<<[4, 4] -> [4*d0 + d1]> copies 2>>
!x = tensor<4x32xf32>

// CHECK-LABEL: @ahead
// CHECK: %[[FIRST:.*]] = tile.convert
// CHECK-NEXT: tile.loop () <[] -> [8]> unroll 1 (%{{.*}}, %[[FIRST]])
// CHECK-NEXT: ^bb0(%[[I:.*]]: index, %{{.*}}, %[[STAGED:.*]]: !tile.tile<4x4xf32, #shared>):
// CHECK-NEXT: %[[J:.*]] = tile.index (%[[I]]) <[8] -> [min({{.*}}), 8]>
// CHECK-NEXT: %[[NEXT:.*]] = tile.read %arg0 (%[[J]])
// CHECK-NEXT: tile.dot %[[STAGED]], %[[STAGED]]
// CHECK-NEXT: tile.convert %[[NEXT]] into %[[STAGED]]
tile.func @ahead tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  %zeros = tile.splat 0.0 : f32 -> !loaded
  %sums = tile.loop () <[] -> [8]> unroll 1 prefetch (%zeros) : (!loaded) -> !loaded {
  ^bb0(%i: index, %acc: !loaded):
    %a = tile.read %x (%i) <[8] -> [0, 4*d0]> exact, exact : !x -> !loaded
    %s = tile.convert %a : !loaded -> !staged
    %next = tile.dot %s, %s, %acc : !staged, !staged, !loaded
    tile.yield %next : !loaded
  }
}

// The first tile might not exist.
// CHECK-LABEL: @may_not_run
// CHECK-NOT: tile.read
// CHECK: tile.loop () <[] -> [n[0, 8]]> unroll 1 ()
tile.func @may_not_run tiles <1> workgroup 4 team 4 parts 1 storage [f32, f32] {
^bb0(%x: !x):
  tile.loop () <[] -> [n[0, 8]]> unroll 1 prefetch () : () -> () {
  ^bb0(%i: index):
    %a = tile.read %x (%i) <[8] -> [0, 4*d0]> exact, exact : !x -> !loaded
    %s = tile.convert %a : !loaded -> !staged
    tile.yield
  }
}
