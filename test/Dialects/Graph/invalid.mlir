// RUN: modelc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{needs a value of the element type}}
%s = graph.splat 1 : i32 -> tensor<4xf32>

// -----

// expected-error @+1 {{needs a map from the result's shape to one value}}
%i = graph.index <[3] -> [d0]> : tensor<4xi32>

// -----

%x = graph.weight 0 : tensor<4xf32>
// expected-error @+1 {{needs a map whose domain is the result's shape}}
%v = graph.view %x <[3] -> [d0]> from tensor<4xf32> to tensor<2xf32>

// -----

%x = graph.weight 0 : tensor<4xf32>
// expected-error @+1 {{needs one index for each axis of the source}}
%v = graph.view %x <[2] -> [d0, 0]> from tensor<4xf32> to tensor<2xf32>

// -----

%x = graph.weight 0 : tensor<4xf32>
// expected-error @+1 {{must keep the number of elements}}
%r = graph.reshape %x from tensor<4xf32> to tensor<2x3xf32>

// -----

%x = graph.weight 0 : tensor<4xf32>
// expected-error @+1 {{needs inputs that add up to the result along the axis}}
%c = graph.concat %x, %x axis 0 : (tensor<4xf32>, tensor<4xf32>) -> tensor<9xf32>

// -----

%x = graph.weight 0 : tensor<4xf32>
%i = graph.weight 1 : tensor<3xi32>
// expected-error @+1 {{needs positions of the result's shape}}
%g = graph.gather %x[%i] <[2, 4] -> [d1]> : (tensor<4xf32>, tensor<3xi32>) -> tensor<2xf32>

// -----

// expected-error @+1 {{must yield its result's type}}
%c = graph.constant : tensor<3xf32> {
  %w = graph.weight 0 : tensor<4xf32>
  graph.yield %w : tensor<4xf32>
}

// -----

// expected-error @+1 {{must return the yielded tensor in the order of its layout}}
%d = graph.dispatch() layout [1, 0] : () -> tensor<2x3xf32> {
  %s = graph.splat 0.0 : f32 -> tensor<2x3xf32>
  graph.yield %s : tensor<2x3xf32>
}

// -----

// expected-error @+1 {{has a workgroup above the target's limit of 128}}
%d = graph.dispatch() axes <batch = [], rows = [], columns = [0], reduced = []>
    tiling <map, workgroup = 256> : () -> tensor<6xf32> {
  %s = graph.splat 0.0 : f32 -> tensor<6xf32>
  graph.yield %s : tensor<6xf32>
}

// -----

// expected-error @+1 {{has vectors that do not divide its columns}}
%d = graph.dispatch() axes <batch = [], rows = [], columns = [0], reduced = []>
    tiling <map, workgroup = 64, vector = 4> : () -> tensor<6xf32> {
  %s = graph.splat 0.0 : f32 -> tensor<6xf32>
  graph.yield %s : tensor<6xf32>
}

// -----

// Linalg's own verifier sees only `?` here.
!n = tensor<?xf32, #base.shape<[n[1, 8]]>>
!m = tensor<?xf32, #base.shape<[m[1, 8]]>>
#id = affine_map<(i) -> (i)>
%d = graph.dispatch() : () -> !m {
  %x = graph.splat 0.0 : f32 -> !n
  %e = graph.empty : !m
  // expected-error @+1 {{disagree on loop 0: n and m}}
  %y = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      ins(%x : !n) outs(%e : !m) {
  ^bb0(%a: f32, %o: f32):
    linalg.yield %a : f32
  } -> !m
  graph.yield %y : !m
}
