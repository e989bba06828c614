// RUN: modelc-opt %s --graph-form-dispatches=taps=1 | FileCheck %s

// The tapped value keeps a free layout, and the output is its copy.
// CHECK: %[[INNER:.*]] = graph.dispatch(%arg0) :
// CHECK-DAG: %[[Y:.*]] = graph.dispatch(%[[INNER]]) layout [0, 1]
// CHECK-DAG: %[[TAP:.*]] = graph.dispatch(%[[INNER]]) layout [0, 1]
// CHECK: return %[[TAP]], %[[Y]]
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!t = tensor<32x32xf32>
func.func @tap(%x: !t) -> (!t, !t) {
  %zero = graph.splat 0.0 : f32 -> !t
  %p = linalg.generic #product ins(%x, %x : !t, !t) outs(%zero : !t) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !t
  %y = graph.view %p <[32, 32] -> [31 - d0, d1]> from !t to !t
  return %p, %y : !t, !t
}
