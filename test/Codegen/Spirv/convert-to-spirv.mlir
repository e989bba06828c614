// RUN: modelc-opt %s --split-input-file --convert-kernel-to-spirv | FileCheck %s

// CHECK: spirv.module @bound Logical GLSL450 requires #spirv.vce<v1.3, [Shader]
// CHECK-DAG: bind(0, 0)
// CHECK-DAG: bind(0, 1)
// CHECK: spirv.GL.Exp
// CHECK: spirv.Store "StorageBuffer"
// CHECK: "LocalSize", 64, 1, 1
kernel.func @bound workgroup 64 bindings [0, 1] {
^bb0(%in: !kernel.buffer<f32>, %out: !kernel.buffer<f32>):
  %i = kernel.thread_id
  %x = kernel.load %in[%i + 0] : !kernel.buffer<f32> -> f32
  %y = math.exp %x : f32
  kernel.store %y, %out[%i + 0] : f32 -> !kernel.buffer<f32>
}

// -----

// CHECK: spirv.module @addressed PhysicalStorageBuffer64
// CHECK: spirv.Store "PhysicalStorageBuffer"
module attributes {base.target = #base.target<device_addresses = true>} {
  kernel.func @addressed workgroup 64 bindings [] {
  ^bb0(%out: !kernel.buffer<i32>):
    %i = kernel.thread_id
    kernel.store %i, %out[%i + 0] : i32 -> !kernel.buffer<i32>
  }
}

// -----

// A kernel declares what it uses, not all that the target has.
// CHECK: spirv.module @summed Logical GLSL450
// CHECK-SAME: [Shader, GroupNonUniform, GroupNonUniformArithmetic]
// CHECK-SAME: kernel.features = ["subgroup_basic", "subgroup_arithmetic"]
// CHECK: spirv.module @multiplied Logical Vulkan
// CHECK-SAME: [Shader, Float16, CooperativeMatrixKHR, VulkanMemoryModel]
// CHECK: spirv.FConvert
// CHECK: spirv.Store "Workgroup" {{.*}}NonPrivatePointer
// CHECK: spirv.ControlBarrier {{.*}}MakeAvailable|MakeVisible
// CHECK: spirv.KHR.CooperativeMatrixMulAdd
!halves = !kernel.buffer<f16>
!lhs = !kernel.matrix<8, 8, f16, 0>
!rhs = !kernel.matrix<8, 8, f16, 1>
!sums = !kernel.matrix<8, 8, f32, 2>
module attributes {base.target = #base.target<features = [
    subgroup_basic, subgroup_arithmetic, float16, float64, cooperative_matrix]>} {
  kernel.func @summed workgroup 64 bindings [0] {
  ^bb0(%out: !kernel.buffer<i32>):
    %i = kernel.subgroup_id
    %sum = kernel.subgroup_sum %i : i32
    kernel.store %sum, %out[%i + 0] : i32 -> !kernel.buffer<i32>
  }
  kernel.func @multiplied workgroup 16 bindings [] {
  ^bb0(%first: i32):
    %shared = kernel.shared 64 slot 0 : !halves
    %i = kernel.thread_id
    %x = arith.constant 1.0 : f32
    kernel.stage [%x, %x, %x, %x] to %shared[%i + 0] : f32, f32, f32, f32 -> !halves
    kernel.barrier
    %a = kernel.matrix_load %shared[%first + 0] stride 2 : !halves -> !lhs
    %b = kernel.matrix_load %shared[%first + 0] stride 2 : !halves -> !rhs
    %zero = kernel.matrix_zero : !sums
    %c = kernel.matrix_product %a, %b, %zero : !lhs, !rhs, !sums
  }
}

// -----

// Matrices of bytes are signed, and come from an array of words, the right one column by column.
// CHECK: spirv.module @bytes Logical Vulkan
// CHECK-SAME: [Shader, CooperativeMatrixKHR, Int8, VulkanMemoryModel]
// CHECK-SAME: kernel.matrix_operand = i8
// CHECK: !spirv.array<64 x i32>, Workgroup
// CHECK-COUNT-4: spirv.Store "Workgroup"
// CHECK: spirv.KHR.CooperativeMatrixLoad {{.*}}<RowMajor>
// CHECK: spirv.KHR.CooperativeMatrixLoad {{.*}}<ColumnMajor>
// CHECK: spirv.KHR.CooperativeMatrixMulAdd {{.*}}ASigned|BSigned|CSigned|ResultSigned
!words = !kernel.buffer<i32>
!lhs = !kernel.matrix<8, 8, i8, 0>
!rhs = !kernel.matrix<8, 8, i8, 1>
!sums = !kernel.matrix<8, 8, i32, 2>
module attributes {base.target = #base.target<features = [cooperative_matrix]>} {
  kernel.func @bytes workgroup 16 bindings [] {
  ^bb0(%first: i32):
    %shared = kernel.shared 64 slot 0 {word_array} : !words
    %i = kernel.thread_id
    kernel.stage [%i, %i, %i, %i] to %shared[%i + 0] : i32, i32, i32, i32 -> !words
    kernel.barrier
    %a = kernel.matrix_load %shared[%first + 0] stride 8 : !words -> !lhs
    %b = kernel.matrix_load %shared[%first + 2] stride 8 : !words -> !rhs
    %zero = kernel.matrix_zero : !sums
    %c = kernel.matrix_product %a, %b, %zero : !lhs, !rhs, !sums
  }
}

// -----

// A loop's result is its header's argument, so it is right after no trip and is carried only once.
// CHECK: spirv.module @looped
// CHECK: ^{{.*}}(%{{.*}}: i32, %[[CARRIED:.*]]: i32):
// CHECK: spirv.Store "Function" %{{.*}}, %[[CARRIED]]
// CHECK-NEXT: spirv.BranchConditional
// CHECK-NOT: spirv.Store "Function"
// CHECK: spirv.mlir.merge
kernel.func @looped workgroup 64 bindings [0] {
^bb0(%out: !kernel.buffer<i32>, %count: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %sum = scf.for %i = %zero to %count step %one iter_args(%before = %one) -> i32 : i32 {
    %after = arith.addi %before, %i : i32
    scf.yield %after : i32
  }
  kernel.store %sum, %out[%zero + 0] : i32 -> !kernel.buffer<i32>
}

// -----

// One written binding is two variables here, and no driver may fuse the product into the sum.
// CHECK: spirv.module @guarded
// CHECK-COUNT-2: bind(0, 1) {aliased}
// CHECK: spirv.FMul {{.*}} {no_contraction}
// CHECK: spirv.FAdd {{.*}} {no_contraction}
// CHECK: spirv.AtomicSMax <Device>
kernel.func @guarded workgroup 64 bindings [0, 0] {
^bb0(%floats: !kernel.buffer<f32>, %words: !kernel.buffer<i32>):
  %i = kernel.thread_id
  %x = kernel.load %floats[%i + 0] : !kernel.buffer<f32> -> f32
  %square = arith.mulf %x, %x : f32
  %sum = arith.addf %square, %x : f32
  %word = arith.fptosi %sum : f32 to i32
  kernel.atomic_max %word, %words[%i + 0] : !kernel.buffer<i32>
}
