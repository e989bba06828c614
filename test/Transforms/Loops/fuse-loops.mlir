// RUN: modelc-opt %s --graph-form-dispatches --graph-fuse-loops | FileCheck %s

!i = tensor<i32>

// CHECK-LABEL: @own_elements
// CHECK: graph.fused_loop <20> {{.*}} -> (tensor<100000xf32>, tensor<i32>)
func.func @own_elements(%start: tensor<100000xf32>, %first: !i) -> tensor<100000xf32> {
  %y:2 = graph.loop <20> (%start, %first) : (tensor<100000xf32>, !i) -> (tensor<100000xf32>, !i) {
  ^bb0(%old: tensor<100000xf32>, %trip: !i):
    %new = graph.view %old <[100000] -> [d0]> from tensor<100000xf32> to tensor<100000xf32>
    graph.continue %new, %trip : tensor<100000xf32>, !i
  }
  return %y#0 : tensor<100000xf32>
}

// The next value waits for all readers of the old one, and is then copied.
// CHECK-LABEL: @small
// CHECK: graph.fused_loop shared <20>
// CHECK-COUNT-3: graph.dispatch
// CHECK: graph.continue
func.func @small(%start: tensor<64xf32>, %first: !i) -> tensor<64xf32> {
  %y:2 = graph.loop <20> (%start, %first) : (tensor<64xf32>, !i) -> (tensor<64xf32>, !i) {
  ^bb0(%old: tensor<64xf32>, %trip: !i):
    %new = graph.view %old <[64] -> [63 - d0]> from tensor<64xf32> to tensor<64xf32>
    graph.continue %new, %trip : tensor<64xf32>, !i
  }
  return %y#0 : tensor<64xf32>
}

// CHECK-LABEL: @large
// CHECK-NOT: graph.fused_loop
// CHECK: graph.loop <20>
func.func @large(%start: tensor<100000xf32>, %first: !i) -> tensor<100000xf32> {
  %y:2 = graph.loop <20> (%start, %first) : (tensor<100000xf32>, !i) -> (tensor<100000xf32>, !i) {
  ^bb0(%old: tensor<100000xf32>, %trip: !i):
    %new = graph.view %old <[100000] -> [99999 - d0]> from tensor<100000xf32> to tensor<100000xf32>
    graph.continue %new, %trip : tensor<100000xf32>, !i
  }
  return %y#0 : tensor<100000xf32>
}
