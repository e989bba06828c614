// RUN: modelc-opt %s --graph-hoist-from-loops | FileCheck %s

#sum = {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
        iterator_types = ["parallel", "reduction"]}
!tape = tensor<20x4x8xf32>
!row = tensor<4x8xf32>
!t = tensor<4xf32>
!i = tensor<i32>

// CHECK-LABEL: @sum_of_the_tape
// CHECK: %[[ALL:.*]] = linalg.generic {{.*}} ins(%arg0 : tensor<20x4x8xf32>)
// CHECK: graph.loop
// CHECK-NOT: linalg.generic
// CHECK: graph.gather %[[ALL]]
func.func @sum_of_the_tape(%tape: !tape, %start: !t, %first: !i) -> !t {
  %y:2 = graph.loop <20> (%start, %first) : (!t, !i) -> (!t, !i) {
  ^bb0(%old: !t, %trip: !i):
    %at = graph.view %trip <[4, 8] -> []> from !i to tensor<4x8xi32>
    %row = graph.gather %tape[%at] <[4, 8, 20] -> [d2, d0, d1]> : (!tape, tensor<4x8xi32>) -> !row
    %zero = graph.splat 0.0 : f32 -> !t
    %new = linalg.generic #sum ins(%row : !row) outs(%zero : !t) {
    ^bb0(%a: f32, %o: f32):
      %s = arith.addf %o, %a : f32
      linalg.yield %s : f32
    } -> !t
    graph.continue %new, %trip : !t, !i
  }
  return %y#0 : !t
}

// CHECK-LABEL: @sum_of_the_past
// CHECK-NOT: linalg.generic
// CHECK: graph.loop
// CHECK: linalg.generic
func.func @sum_of_the_past(%start: !t, %first: !i) -> !t {
  %y:2 = graph.loop <20> (%start, %first) : (!t, !i) -> (!t, !i) {
  ^bb0(%old: !t, %trip: !i):
    %row = graph.view %old <[4, 8] -> [d0]> from !t to !row
    %zero = graph.splat 0.0 : f32 -> !t
    %new = linalg.generic #sum ins(%row : !row) outs(%zero : !t) {
    ^bb0(%a: f32, %o: f32):
      %s = arith.addf %o, %a : f32
      linalg.yield %s : f32
    } -> !t
    graph.continue %new, %trip : !t, !i
  }
  return %y#0 : !t
}
