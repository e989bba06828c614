// RUN: modelc-opt %s --graph-pack-weights | FileCheck %s

#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                   affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]}
!x = tensor<4x5xf32>
!w = tensor<5x10xf32>
!t = tensor<4x10xf32>

// Ten columns make three tiles of four. The last is filled with zeros.
// CHECK-LABEL: @tiles_are_contiguous
// CHECK-NEXT: %[[PACKED:.*]] = graph.constant : tensor<1x3x5x4xf32>
// CHECK: graph.view %{{.*}} <[1, 3, 5, 4] -> [d2, 4*d1 + d3]> pad 0.0
// CHECK: graph.dispatch(%arg0, %[[PACKED]])
// CHECK: graph.view %{{.*}} <[5, 10] -> [0, floordiv(d1, 4), d0, mod(d1, 4)]>
func.func @tiles_are_contiguous(%x: !x) -> !t {
  %w = graph.constant : !w {
    %bytes = graph.weight 0 : !w
    graph.yield %bytes : !w
  }
  %y = graph.dispatch(%x, %w) axes <batch = [], rows = [0], columns = [1], reduced = [2]>
      tiling <contraction, workgroup = 64, columns = 4> : (!x, !w) -> !t {
  ^bb0(%lhs: !x, %rhs: !w):
    %zero = graph.splat 0.0 : f32 -> !t
    %p = linalg.generic #product ins(%lhs, %rhs : !x, !w) outs(%zero : !t) {
    ^bb0(%a: f32, %b: f32, %o: f32):
      %m = arith.mulf %a, %b : f32
      %v = arith.addf %o, %m : f32
      linalg.yield %v : f32
    } -> !t
    graph.yield %p : !t
  }
  return %y : !t
}

// Eight codes of one column share a word, and a scale serves four steps.
// CHECK-LABEL: @quantized_weights_are_opened
// CHECK-DAG: %[[CODES:.*]] = graph.constant : tensor<1x3x1x4xi32>
// CHECK-DAG: %[[SCALES:.*]] = graph.constant : tensor<1x3x2x4xf32>
// CHECK: graph.dispatch(%arg0, %[[CODES]], %[[SCALES]])
// CHECK: graph.index <[5, 10] -> [-4*d0 + 28]>
// CHECK: arith.shrsi
// CHECK: graph.view %{{.*}} <[5, 10] -> [0, floordiv(d1, 4), floordiv(d0, 4), mod(d1, 4)]>
// CHECK: arith.sitofp
func.func @quantized_weights_are_opened(%x: !x) -> !t {
  %w = graph.constant : !w {
    %codes = graph.weight 0 : tensor<10x5xi32>
    %zero = graph.splat 0 : i32 -> tensor<10x5xi32>
    %blocks = graph.weight 1 : tensor<10x2xf32>
    %scale = graph.view %blocks <[10, 5] -> [d0, floordiv(d1, 4)]>
        from tensor<10x2xf32> to tensor<10x5xf32>
    %real = graph.dequantize signed 4 %codes, %zero, %scale
        : (tensor<10x5xi32>, tensor<10x5xi32>, tensor<10x5xf32>) -> tensor<10x5xf32>
    %turned = graph.view %real <[5, 10] -> [d1, d0]> from tensor<10x5xf32> to !w
    graph.yield %turned : !w
  }
  %y = graph.dispatch(%x, %w) axes <batch = [], rows = [0], columns = [1], reduced = [2]>
      tiling <contraction, workgroup = 64, columns = 4> : (!x, !w) -> !t {
  ^bb0(%lhs: !x, %rhs: !w):
    %zero = graph.splat 0.0 : f32 -> !t
    %p = linalg.generic #product ins(%lhs, %rhs : !x, !w) outs(%zero : !t) {
    ^bb0(%a: f32, %b: f32, %o: f32):
      %m = arith.mulf %a, %b : f32
      %v = arith.addf %o, %m : f32
      linalg.yield %v : f32
    } -> !t
    graph.yield %p : !t
  }
  return %y : !t
}
