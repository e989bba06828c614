// RUN: modelc-opt %s --graph-mark-exact-ops | FileCheck %s

#same = affine_map<(i) -> (i)>
#map = {indexing_maps = [#same, #same], iterator_types = ["parallel"]}

// The walk crosses a view and a logarithm, and ends at an exponential.
// CHECK-LABEL: @floored
// CHECK:       math.sqrt %{{[^ ]+}} : f32
// CHECK:       math.exp
// CHECK:       arith.divf {{.*}} {graph.exact}
// CHECK:       math.floor
// CHECK:       arith.divf %{{[^ ]+}}, %{{[^ ]+}} : f32
func.func @floored(%x: tensor<4xf32>) -> tensor<4xf32> {
  %empty = graph.empty : tensor<4xf32>
  %a = linalg.generic #map ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %root = math.sqrt %in : f32
    %power = math.exp %root : f32
    %ratio = arith.divf %power, %in : f32
    linalg.yield %ratio : f32
  } -> tensor<4xf32>
  %b = graph.view %a <[4] -> [3 - d0]> from tensor<4xf32> to tensor<4xf32>
  %c = linalg.generic #map ins(%b : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %log = math.log %in : f32
    %whole = math.floor %log : f32
    %ratio = arith.divf %whole, %in : f32
    linalg.yield %ratio : f32
  } -> tensor<4xf32>
  return %c : tensor<4xf32>
}

// What one iteration divides, the next one compares.
// CHECK-LABEL: @carried
// CHECK:       arith.cmpf
// CHECK:       math.powf {{.*}} {graph.exact}
func.func @carried(%x: tensor<4xf32>) -> tensor<4xf32> {
  %empty = graph.empty : tensor<4xf32>
  %zero = graph.splat 0 : i32 -> tensor<i32>
  %y:2 = graph.loop <9> (%x, %zero) : (tensor<4xf32>, tensor<i32>) -> (tensor<4xf32>, tensor<i32>) {
  ^bb0(%old: tensor<4xf32>, %count: tensor<i32>):
    %new = linalg.generic #map ins(%old : tensor<4xf32>) outs(%empty : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %two = arith.constant 2.0 : f32
      %small = arith.cmpf olt, %in, %two : f32
      %exponent = arith.select %small, %two, %in : f32
      %power = math.powf %two, %exponent : f32
      linalg.yield %power : f32
    } -> tensor<4xf32>
    graph.continue %new, %count : tensor<4xf32>, tensor<i32>
  }
  return %y#0 : tensor<4xf32>
}
