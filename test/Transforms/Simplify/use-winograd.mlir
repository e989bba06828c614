// RUN: sed 's/STRIDE/1/' %s | modelc-opt --graph-use-winograd | FileCheck %s
// RUN: sed 's/STRIDE/2/' %s | modelc-opt --graph-use-winograd | FileCheck %s --check-prefix=STRIDED

#convolution = {
  indexing_maps = [affine_map<(k, c, y, x, i, j) -> (c, y, x, i, j)>,
                   affine_map<(k, c, y, x, i, j) -> (k, c, i, j)>,
                   affine_map<(k, c, y, x, i, j) -> (k, y, x)>],
  iterator_types = ["parallel", "reduction", "parallel", "parallel", "reduction", "reduction"]}
!image = tensor<128x62x62xf32>
!windows = tensor<128x62x62x3x3xf32>
!weights = tensor<128x128x3x3xf32>

// CHECK: graph.view %arg0 <[128, 16, 16, 6, 6] -> [d0, 4*d1 + d3 - 1, 4*d2 + d4 - 1]> pad
// CHECK: %[[WEIGHTS:.*]] = graph.constant : tensor<128x128x6x6xf32>
// CHECK: linalg.generic {{.*}} ins(%{{.*}}, %[[WEIGHTS]] : tensor<128x16x16x6x6xf32>,
// STRIDED-NOT: 6x6
func.func @large(%x: !image) -> !image {
  %zero = graph.splat 0.0 : f32 -> !image
  %w = graph.weight 0 : !weights
  %windows = graph.view %x <[128, 62, 62, 3, 3] -> [d0, STRIDE*d1 + d3 - 1, d2 + d4 - 1]>
      pad 0.0 : f32 from !image to !windows
  %y = linalg.generic #convolution ins(%windows, %w : !windows, !weights) outs(%zero : !image) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %m = arith.mulf %a, %b : f32
    %s = arith.addf %o, %m : f32
    linalg.yield %s : f32
  } -> !image
  return %y : !image
}
