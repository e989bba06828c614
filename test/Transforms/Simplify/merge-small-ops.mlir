// RUN: modelc-opt %s --graph-merge-small-ops | FileCheck %s

#each = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
!all = tensor<32xf32>
!t = tensor<2xf32>

// The slices stack as one view, and the concatenation of the results is the new result.
// CHECK-LABEL: @many
// CHECK: %[[STACK:.*]] = graph.view %arg0 <[16, 2] -> [{{.*}}]>
// CHECK: %[[ALL:.*]] = linalg.generic {{.*}} ins(%[[STACK]] :
// CHECK-NOT: linalg.generic
// CHECK: %[[Y:.*]] = graph.reshape %[[ALL]]
// CHECK-NEXT: return %[[Y]]
func.func @many(%x: !all) -> tensor<32xf32> {
  %e = graph.empty : !t
  %x0 = graph.view %x <[2] -> [d0 + 0]> from !all to !t
  %y0 = linalg.generic #each ins(%x0 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x1 = graph.view %x <[2] -> [d0 + 2]> from !all to !t
  %y1 = linalg.generic #each ins(%x1 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x2 = graph.view %x <[2] -> [d0 + 4]> from !all to !t
  %y2 = linalg.generic #each ins(%x2 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x3 = graph.view %x <[2] -> [d0 + 6]> from !all to !t
  %y3 = linalg.generic #each ins(%x3 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x4 = graph.view %x <[2] -> [d0 + 8]> from !all to !t
  %y4 = linalg.generic #each ins(%x4 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x5 = graph.view %x <[2] -> [d0 + 10]> from !all to !t
  %y5 = linalg.generic #each ins(%x5 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x6 = graph.view %x <[2] -> [d0 + 12]> from !all to !t
  %y6 = linalg.generic #each ins(%x6 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x7 = graph.view %x <[2] -> [d0 + 14]> from !all to !t
  %y7 = linalg.generic #each ins(%x7 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x8 = graph.view %x <[2] -> [d0 + 16]> from !all to !t
  %y8 = linalg.generic #each ins(%x8 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x9 = graph.view %x <[2] -> [d0 + 18]> from !all to !t
  %y9 = linalg.generic #each ins(%x9 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x10 = graph.view %x <[2] -> [d0 + 20]> from !all to !t
  %y10 = linalg.generic #each ins(%x10 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x11 = graph.view %x <[2] -> [d0 + 22]> from !all to !t
  %y11 = linalg.generic #each ins(%x11 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x12 = graph.view %x <[2] -> [d0 + 24]> from !all to !t
  %y12 = linalg.generic #each ins(%x12 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x13 = graph.view %x <[2] -> [d0 + 26]> from !all to !t
  %y13 = linalg.generic #each ins(%x13 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x14 = graph.view %x <[2] -> [d0 + 28]> from !all to !t
  %y14 = linalg.generic #each ins(%x14 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x15 = graph.view %x <[2] -> [d0 + 30]> from !all to !t
  %y15 = linalg.generic #each ins(%x15 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %y = graph.concat %y0, %y1, %y2, %y3, %y4, %y5, %y6, %y7, %y8, %y9, %y10, %y11, %y12, %y13, %y14, %y15 axis 0
      : (!t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t, !t) -> tensor<32xf32>
  return %y : tensor<32xf32>
}

// CHECK-LABEL: @few
// CHECK-COUNT-2: linalg.generic
// CHECK: graph.concat
func.func @few(%x: !all) -> tensor<4xf32> {
  %e = graph.empty : !t
  %x0 = graph.view %x <[2] -> [d0 + 0]> from !all to !t
  %y0 = linalg.generic #each ins(%x0 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %x1 = graph.view %x <[2] -> [d0 + 2]> from !all to !t
  %y1 = linalg.generic #each ins(%x1 : !t) outs(%e : !t) { ^bb0(%a: f32, %o: f32): %n = arith.negf %a : f32 linalg.yield %n : f32 } -> !t
  %y = graph.concat %y0, %y1 axis 0
      : (!t, !t) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
