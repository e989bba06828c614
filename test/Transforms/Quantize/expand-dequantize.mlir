// RUN: modelc-opt %s --graph-expand-dequantize | FileCheck %s

!codes = tensor<64x64xi32>
!t = tensor<64x64xf32>

// CHECK-LABEL: @only_weights_stay_packed
// CHECK: %[[WEIGHT:.*]] = graph.dequantize signed 8
// CHECK: %[[DATA:.*]] = linalg.generic
// CHECK: arith.subi
// CHECK: arith.sitofp
// CHECK: arith.mulf
// CHECK: return %[[WEIGHT]], %[[DATA]]
func.func @only_weights_stay_packed(%x: !codes) -> (!t, !t) {
  %w = graph.weight 0 : !codes
  %zero = graph.splat 3 : i32 -> !codes
  %scale = graph.splat 0.5 : f32 -> !t
  %a = graph.dequantize signed 8 %w, %zero, %scale : (!codes, !codes, !t) -> !t
  %b = graph.dequantize signed 8 %x, %zero, %scale : (!codes, !codes, !t) -> !t
  return %a, %b : !t, !t
}
