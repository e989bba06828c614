// RUN: modelc-opt %s --graph-form-dispatches --graph-choose-layouts --graph-choose-tilings \
// RUN:   --graph-place-concatenations --generate-tiles --lower-tiles | FileCheck %s

#id = affine_map<(i) -> (i)>
#unary = {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
!t = tensor<8xf32>

// The second part lands eight elements on, and no launch copies either.
// CHECK: kernel.store %{{.*}} + 8]
// CHECK: %[[FIRST:.*]] = kernel.launch @{{.*}}(%arg0) {{.*}} -> tensor<16xf32>
// CHECK-NEXT: %[[BOTH:.*]] = kernel.launch @{{.*}}(%arg0) after %[[FIRST]]
// CHECK-NEXT: kernel.launch @{{.*}}(%[[BOTH]])
// CHECK-NEXT: return
func.func @parts(%x: !t) -> tensor<2x16xf32> {
  %e = graph.empty : !t
  %a = linalg.generic #unary ins(%x : !t) outs(%e : !t) {
  ^bb0(%v: f32, %o: f32):
    %r = math.exp %v : f32
    linalg.yield %r : f32
  } -> !t
  %b = linalg.generic #unary ins(%x : !t) outs(%e : !t) {
  ^bb0(%v: f32, %o: f32):
    %r = math.sqrt %v : f32
    linalg.yield %r : f32
  } -> !t
  %both = graph.concat %a, %b axis 0 : (!t, !t) -> tensor<16xf32>
  %y = graph.view %both <[2, 16] -> [d1]> from tensor<16xf32> to tensor<2x16xf32>
  return %y : tensor<2x16xf32>
}
