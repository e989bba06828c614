// RUN: modelc-opt %s | modelc-opt --mlir-print-local-scope | FileCheck %s

// Equal formulas have one spelling.
// CHECK-LABEL: @sizes
// CHECK-SAME: a = #base.size<12*s[1, 512]>
// CHECK-SAME: b = #base.size<2*s[1, 512] + 1>
// CHECK-SAME: c = #base.size<s[1, 512]>
// CHECK-SAME: d = #base.size<-4>
// CHECK-SAME: e = #base.size<floordiv(s[1, 512] + 1, 2)>
// CHECK-SAME: f = #base.size<"past + 1"[0, 4]>
func.func private @sizes() attributes {
  a = #base.size<floordiv(768*b[1, 8]*s[1, 512], 64*b[1, 8])>,
  b = #base.size<s[1, 512] + 1 + s[1, 512]>,
  c = #base.size<min(s[1, 512], 512)>,
  d = #base.size<floordiv(-7, 2)>,
  e = #base.size<floordiv(s[1, 512] + 1, 2)>,
  f = #base.size<"past + 1"[0, 4]>}

// An index is known to lie below its extent, even a symbolic one.
// CHECK-LABEL: @maps
// CHECK-SAME: #base.map<[4, s[1, 9]] -> [d0, d1]>
func.func private @maps() attributes {a = #base.map<
  [4, s[1, 9]] -> [floordiv(d0*s[1, 9] + d1, s[1, 9]), mod(d0*s[1, 9] + d1, s[1, 9])]>}

// CHECK-LABEL: @shapes(tensor<?x3xf32, #base.shape<[n[1, 8], 3]>>)
func.func private @shapes(tensor<?x3xf32, #base.shape<[n[1, 8], 3]>>)

// Only what differs from Vulkan's guarantees is printed.
// CHECK-LABEL: @target
// CHECK-SAME: #base.target<family = "cpu", subgroup_widths = [8], features = [float16],
// CHECK-SAME: dots = [<f16, f32, 8, 8, 8, lanes 8>], quirks = [simd, loop_limit]>
func.func private @target() attributes {
  a = #base.target<family = "cpu", subgroup_widths = [8], storage_buffers = 4, features = [float16],
                   dots = [<f16, f32, 8, 8, 8, lanes 8>], quirks = [simd, loop_limit]>}
