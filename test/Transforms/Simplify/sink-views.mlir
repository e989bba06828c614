// RUN: modelc-opt %s --graph-sink-views | FileCheck %s

#id = affine_map<(i, j) -> (i, j)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
!t = tensor<4x8xf32>
!u = tensor<8x4xf32>

// CHECK-LABEL: @between_two_ops
// CHECK: %[[EXP:.*]] = linalg.generic
// CHECK: %[[ABS:.*]] = linalg.generic {{.*}} ins(%[[EXP]] : tensor<4x8xf32>)
// CHECK: %[[VIEW:.*]] = graph.view %[[ABS]] <[8, 4] -> [d1, d0]>
// CHECK: return %[[VIEW]]
func.func @between_two_ops(%x: !t) -> !u {
  %e = graph.empty : !t
  %f = graph.empty : !u
  %exp = linalg.generic #unary ins(%x : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> !t
  %view = graph.view %exp <[8, 4] -> [d1, d0]> from !t to !u
  %abs = linalg.generic #unary ins(%view : !u) outs(%f : !u) {
  ^bb0(%a: f32, %o: f32):
    %v = math.absf %a : f32
    linalg.yield %v : f32
  } -> !u
  return %abs : !u
}

// An input is stored anyway, so its view stays.
// CHECK-LABEL: @of_an_input
// CHECK: %[[VIEW:.*]] = graph.reshape %arg0
// CHECK: linalg.generic {{.*}} ins(%[[VIEW]] :
func.func @of_an_input(%x: !u) -> !t {
  %e = graph.empty : !t
  %view = graph.reshape %x from !u to !t
  %exp = linalg.generic #unary ins(%view : !t) outs(%e : !t) {
  ^bb0(%a: f32, %o: f32):
    %v = math.exp %a : f32
    linalg.yield %v : f32
  } -> !t
  return %exp : !t
}
