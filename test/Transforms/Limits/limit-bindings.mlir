// RUN: modelc-opt %s --graph-limit-bindings | FileCheck %s

!t = tensor<8xf32>
!small = tensor<1xf32>

// Four inputs and an output. Two copies leave four bindings, as the arena takes one.
// CHECK-LABEL: @smallest_are_copied
// CHECK: %[[B:.*]] = graph.dispatch(%arg1)
// CHECK: %[[D:.*]] = graph.dispatch(%arg3)
// CHECK: graph.dispatch(%arg0, %[[B]], %arg2, %[[D]])
func.func @smallest_are_copied(%a: !t, %b: !small, %c: !t, %d: !small) -> tensor<18xf32> {
  %y = graph.dispatch(%a, %b, %c, %d) : (!t, !small, !t, !small) -> tensor<18xf32> {
  ^bb0(%0: !t, %1: !small, %2: !t, %3: !small):
    %all = graph.concat %0, %1, %2, %3 axis 0 : (!t, !small, !t, !small) -> tensor<18xf32>
    graph.yield %all : tensor<18xf32>
  }
  return %y : tensor<18xf32>
}

// CHECK-LABEL: @four_fit
// CHECK-NEXT: graph.dispatch(%arg0, %arg1, %arg2)
func.func @four_fit(%a: !t, %b: !t, %c: !t) -> tensor<24xf32> {
  %y = graph.dispatch(%a, %b, %c) : (!t, !t, !t) -> tensor<24xf32> {
  ^bb0(%0: !t, %1: !t, %2: !t):
    %all = graph.concat %0, %1, %2 axis 0 : (!t, !t, !t) -> tensor<24xf32>
    graph.yield %all : tensor<24xf32>
  }
  return %y : tensor<24xf32>
}
